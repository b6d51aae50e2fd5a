# SCRIPT: prints the options that say to Apple's linkers what the version script says to GNU's.
function add(pattern) {
    pattern = (pattern ~ /[*?[]/ ? "_" : "[_]") pattern
    if (is_global) globals = globals "-Wl,-exported_symbol," pattern "\n"
    else locals = locals "-Wl,-unexported_symbol," pattern "\n"
    hides_all += !is_global && pattern == "_*"
}
function add_scope(pattern,    names, count, i, scope) {
    if (pattern == "*") return add("_Z*")
    if (pattern !~ /^([A-Za-z_][A-Za-z0-9_]*::)+[*]$/) {
        print ARGV[1] ": macOS's linker has no way to say `" pattern "`" | "cat >&2"
        exit 1
    }
    count = split(pattern, names, "::")
    for (i = 1; i < count; i++) scope = scope length(names[i]) names[i]
    add("_ZN" scope "*"); add("_ZN[KRO]" scope "*"); add("_ZNK[RO]" scope "*")
}
BEGIN {
    RS = "\001"
    getline text < ARGV[1]
    while (sub(/^[ \t\r\n;]*/, "", text) >= 0 && text != "") {
        if (text ~ /^\/[*]/) { text = substr(text, index(text "*/", "*/") + 2); continue }
        match(text, /^(#[^\n]*|"[^"]*"|[{}])/) || match(text, /^(global|local)[ \t\n]*:/) || match(text, /^[^ \t\r\n{};]+/)
        token = substr(text, 1, RLENGTH)
        text = substr(text, RLENGTH + 1)
        if (token == "{") { if (!depth++) is_global = 1 }
        else if (token == "}") { depth--; is_cxx = 0 }
        else if (token ~ /^#/ || depth < 1) continue
        else if (token ~ /:$/) is_global = token ~ /^global/
        else if (before == "extern") is_cxx = token == "\"C++\""
        else if (token != "extern") { gsub(/"/, "", token); is_cxx ? add_scope(token) : add(token) }
        before = token
    }
    printf "%s", hides_all && globals != "" ? globals : locals
}
