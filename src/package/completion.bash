# shellcheck shell=bash
# Completion for actstore. It reads the program's own help, so the two always agree.

_actstore() {
    local program=$1 word=$2 previous=$3 command='' words='' index
    for ((index = 1; index < COMP_CWORD; index++)); do
        case ${COMP_WORDS[index]} in -* | =) continue ;; esac
        case ${COMP_WORDS[index - 1]} in -X | =) continue ;; esac
        command=${COMP_WORDS[index]}
        break
    done

    if [[ $previous == -X ]]; then
        words=$("$program" --settings | sed -n 's/^\([a-z][a-z._]*\)\( = .*\)\{0,1\}$/\1=/p')
        compopt -o nospace 2>/dev/null
    elif [[ $previous == --status ]]; then
        words='success failure application_error developer_error internal_error'
    elif [[ $word == -* ]]; then
        words=$("$program" ${command:+"$command"} --help 2>/dev/null |
            sed -n 's/^  \(-h, \)\{0,1\}\(--\{0,1\}[A-Za-z][a-z-]*\) .*/\2/p')
    elif [[ -z $command ]]; then
        words=$("$program" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p')
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}

complete -o default -F _actstore actstore
