#!/bin/bash
# Prints three hours of a made-up namespace, "orchard", as activation records for `actstore put`.
# Every ten minutes a trigger starts a sequence of three steps. Two hours ago, its second step failed.
set -euo pipefail
now=$(($(date +%s) * 1000))

id() {
    echo "$*" | md5sum | cut -c-32
}

# record PATH ID START END STATUS_CODE MEMBERS RESULT: END is 0 for a trigger.
record() {
    printf '{"namespace":"orchard","name":"%s","activationId":"%s","subject":"orchard-ci",' \
        "${1##*/}" "$2"
    printf '"version":"0.0.1","publish":false,"start":%d,"end":%d,%s,' "$3" "$4" "$6"
    printf '"response":{"statusCode":%d,"result":%s}}\n' "$5" "$7"
}

# annotations PATH KIND
annotations() {
    printf '"annotations":[{"key":"path","value":"orchard/%s"},{"key":"kind","value":"%s"}]' "$@"
}

# step PATH DURATION_MS STATUS_CODE LOG_LINE RESULT: the next step of the sequence.
step() {
    steps+=${steps:+,}\"$(id "$run" "$1")\"
    record "$1" "$(id "$run" "$1")" "$time" $((time + $2)) "$3" \
        "$(annotations "$1" nodejs:20),\"cause\":\"$sequence\",\"logs\":[\"$4\"]" "$5"
    time=$((time + $2 + 12))
    code=$3
    result=$5
}

for run in {18..1}; do
    fired=$((now - run * 600000 + 590000))
    time=$((fired + 30))
    sequence=$(id "$run")
    steps=''
    step crates/weigh $((180 + run * 7)) 0 'stdout: 40 crates' '{"crates":40}'
    if ((run == 13)); then
        step crates/invoice 1260 1 'stderr: POST /invoices: read ECONNRESET' \
            '{"error":"read ECONNRESET"}'
    else
        step crates/invoice $((300 + run * 11)) 0 'stdout: invoice sent' '{"invoiced":40}'
        step crates/label $((60 + run)) 0 'stdout: labels printed' '{"labelled":40}'
    fi
    record ship "$sequence" $((fired + 10)) "$time" "$code" \
        "$(annotations ship sequence),\"logs\":[$steps]" "$result"
    rule='\"rule\":\"orchard/on-harvest\",\"action\":\"orchard/ship\",\"statusCode\":0,\"success\":true'
    record harvest "$(id "$run" trigger)" "$fired" 0 0 \
        "\"annotations\":[],\"logs\":[\"{$rule,\\\"activationId\\\":\\\"$sequence\\\"}\"]" '{}'
done
