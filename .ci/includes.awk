# Includes point one way. Given files under src/, reports each include that does not.
BEGIN {
    below["base"] = ""
    below["io"] = "base"
    below["record"] = "base"
    below["backend"] = "record io base"
    below["mux"] = "backend " below["backend"]
    below["packing"] = "backend " below["backend"]
    below["stream"] = "packing mux " below["mux"]
    below["persist"] = "stream " below["stream"]
    below["api"] = "persist " below["persist"]
    below["cli"] = "serve"
    below["serve"] = "cli"
}

/^# *include/ {
    split(FILENAME, from, "/")
    split($0, quoted, /["<>]/)
    layer = from[2]
    target = split(quoted[2], to, "/") > 1 ? to[1] : layer
    upward = target != layer && target in below && !index(" " below[layer] " ", " " target " ")
    if (upward || quoted[2] ~ /\.\./ || !(layer in below)) {
        printf "%s:%d: %s may not include %s\n", FILENAME, FNR, layer, quoted[2]
        failed = 1
    }
}

END {
    exit failed
}
