# TEMPLATE FORM [NAME VALUE]...: prints the template with the values filled in. FORM is @ or $ for
# the placeholders, or ? to take the form that it uses.
BEGIN {
    RS = "\001"
    for (n = 0; (getline piece < ARGV[1]) > 0; n++) text = n ? text RS piece : piece
    if (substr(text, 1, 3) == "\357\273\277") text = substr(text, 4)
    gsub(/\r\n/, "\n", text)
    for (i = 3; i < ARGC; i += 2) {
        values[ARGV[i]] = ARGV[i + 1]
        ats += index(text, "@" ARGV[i] "@")
        dollars += index(text, "${" ARGV[i] "}")
    }
    name = "[A-Za-z_][A-Za-z0-9_:.]*"
    at = "@" name "@"
    dollar = "[$][{]" name "[}]"
    if (ARGC > 3 && text ~ dollar && text !~ at) dollars++
    is_dollar = ARGV[2] == "$" || ARGV[2] == "?" && dollars && !ats
    while (match(text, is_dollar ? dollar : at)) {
        key = substr(text, RSTART + 1 + is_dollar, RLENGTH - 2 - is_dollar)
        if (!(key in values)) {
            print ARGV[1] ": unknown variable `" key "`" | "cat >&2"
            exit 1
        }
        printf "%s%s", substr(text, 1, RSTART - 1), values[key]
        text = substr(text, RSTART + RLENGTH)
    }
    printf "%s", text
}
