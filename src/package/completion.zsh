#compdef actstore
# Completion for actstore. It reads the program's own help, so the two always agree.

local program=$words[1] command index
local -a choices
for ((index = 2; index < CURRENT; index++)); do
    if [[ $words[index] != -* && $words[index-1] != -X ]]; then
        command=$words[index]
        break
    fi
done

if [[ $words[CURRENT-1] == -X ]]; then
    compadd -S = -- ${(f)"$($program --settings | sed -n 's/^\([a-z][a-z._]*\)\( = .*\)\{0,1\}$/\1/p')"}
elif [[ $words[CURRENT-1] == --status ]]; then
    compadd success failure application_error developer_error internal_error
elif [[ $words[CURRENT] == -* ]]; then
    choices=(${(f)"$($program $command --help 2>/dev/null |
        sed -n 's/^  \(-h, \)\{0,1\}\(--\{0,1\}[A-Za-z][a-z-]*\) [A-Z:=]* *\(.*\)/\2:\3/p')"})
    _describe option choices
elif [[ -z $command ]]; then
    choices=(${(f)"$($program --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\)  */\1:/p')"})
    _describe command choices
else
    _files
fi
