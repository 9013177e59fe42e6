# Reports each include that the table of layers does not allow. From the top of the tree:
#
#     awk -f .ci/includes.awk .ci/layers.txt FILE...

function folder_of(path) {
    sub(/\/?[^\/]*$/, "", path)
    return path
}

function refuse(why) {
    printf "%s:%d: %s\n", FILENAME, FNR, why
    failed = 1
}

function row_allows(header) {
    return folder_of(header) == folder || index(row[folder], " " header " ") ||
           index(row[folder], " " folder_of(header) " ") || index(row[file], " " header " ")
}

# The table. A row is kept as its words, with a space on both sides of each.
FILENAME == ARGV[1] {
    if (NF == 0 || $1 ~ /^#/) {
        next
    }
    words = " "
    for (i = $2 == "=" ? 3 : 2; i <= NF; i++) {
        words = words ($i in shorthand ? shorthand[$i] : $i) " "
    }
    if ($2 == "=") {
        shorthand[$1] = words
    } else {
        row[$1] = words
        has_row[$1] = 1
    }
    next
}

FNR == 1 {
    file = FILENAME
    in_src = sub(/^src\//, "", file)
    folder = folder_of(file)
    if (in_src && !(folder in has_row)) {
        refuse("the folder src/" folder " has no row in " ARGV[1])
    }
}

/^[ \t]*#[ \t]*include/ {
    split($0, parts, /["<>]/)
    header = parts[2]
    top = header
    sub(/\/.*/, "", top)
    # The compiler finds our headers in angle brackets too.
    is_ours = $0 !~ /include[ \t]*</ || (header ~ /\// && top in has_row)

    if (header ~ /(^|\/)\.\.?\//) {
        refuse(header " is a relative path")
    } else if (in_src && is_ours && !(folder_of(header) in has_row)) {
        refuse("name the header by its path from src/")
    } else if (in_src ? is_ours : top == "mux" && header != "mux/mux.h") {
        if (!row_allows(header)) {
            refuse(folder " may not include " header)
        }
    }
}

END {
    exit failed
}
