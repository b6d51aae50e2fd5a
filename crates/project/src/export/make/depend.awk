# TARGET FORM FILE...: writes TARGET.d, which says what TARGET was made from. FORM says how the files
# name that: as a compiler's `rule`, in the line `markers` of preprocessed text, or one on each of
# their `lines`. make cannot spell every name, so the others go to TARGET.odd, for the shell to check.
function need(file) {
    if (file == "" || file ~ /\/$/ || seen[file]++) return
    if (file !~ /[^A-Za-z0-9_.\/+@-]/) {
        print target ": " file "\n" file ":" > (target ".d")
        return
    }
    if (!odd++) print target ": $(call if_odd_changed," target ")" > (target ".d")
    print file > (target ".odd")
}
BEGIN {
    target = ARGV[1]
    form = ARGV[2]
    ARGV[1] = ARGV[2] = ""
    printf "" > (target ".d")
}
form == "lines" { need($0) }
form == "markers" && /^# [0-9]+ "[^<]/ {
    sub(/^[^"]*"/, "")
    sub(/"[ 0-9]*$/, "")
    gsub(/\\\\/, "\001")
    gsub(/\\/, "")
    gsub(/\001/, "\\")
    need($0)
}
form == "rule" {
    if (!is_continued) sub(/^([^ ]|\\ )*:( |$)/, "")
    is_continued = sub(/\\$/, "")
    gsub(/\\ /, "\001")
    gsub(/\\#/, "#")
    gsub(/\\:/, ":")
    gsub(/[$][$]/, "$")
    for (i = 1; i <= NF; i++) {
        file = $i
        gsub(/\001/, " ", file)
        if (file ~ /^\// || !only_absolute) need(file)
    }
}
