# OUTPUT SYMBOL KERNEL FOLDER...: prints C source that holds the kernel, with the project's files
# in place of their #include lines, and lists those files in OUTPUT.d.
function emit(text,    i, byte) {
    for (i = 1; i <= length(text); i++) {
        last = substr(text, i, 1)
        byte = code[last]
        printf(byte < 128 ? "%d," : "'\\x%x',", byte)
        if (++size % 24 == 0) print ""
    }
}
function mark(line, file) {
    if (size && last != "\n") emit("\n")
    sub(/.*\//, "", file)
    gsub(/["\\]/, "_", file)
    emit("#line " line " \"" file "\"\n")
}
function normal(path,    parts, kept, count, depth, i, result) {
    count = split(path, parts, "/")
    for (i = 1; i <= count; i++)
        if (parts[i] == ".." && depth && kept[depth] != "..") depth--
        else if (parts[i] != "." && parts[i] != "") kept[++depth] = parts[i]
    for (i = 1; i <= depth; i++) result = result (i > 1 || path ~ /^\// ? "/" : "") kept[i]
    return result
}
function is_file(path) {
    gsub(/'/, "'\"'\"'", path)
    return system("test -f '" path "'") == 0
}
function resolve(directive, from,    name, path, i) {
    if (!sub(/^include[ \t]*/, "", directive) || !match(directive, /^("[^"]*"|<[^>]*>)/)) return ""
    name = substr(directive, 2, RLENGTH - 2)
    if (name ~ /^\//) return is_file(name) ? name : ""
    sub(/[^\/]*$/, "", from)
    if (directive ~ /^"/ && is_file(path = normal(from name))) return path
    for (i = 4; i < ARGC; i++) if (is_file(path = normal(ARGV[i] "/" name))) return path
    return ""
}
function ends_in_comment(line, in_comment,    in_string, i, pair) {
    for (i = 1; i <= length(line); i++) {
        pair = substr(line, i, 2)
        if (in_comment) { if (pair == "*/") { in_comment = 0; i++ } }
        else if (pair ~ /^"/) in_string = !in_string
        else if (in_string) i += pair ~ /^\\/
        else if (pair == "/*") { in_comment = 1; i++ }
        else if (pair == "//") return 0
    }
    return in_comment
}
function guard(text,    i, a, b) {
    for (i = 1; i <= length(text); i++) {
        a = (a * 257 + code[substr(text, i, 1)]) % 2147483647
        b = (b * 263 + code[substr(text, i, 1)]) % 2147483629
    }
    return sprintf("GPUKILN_ONCE_%08x%08x", a, b)
}
function inline(file,    text, piece, lines, count, n, directive, in_comment, once, included) {
    for (n = 0; (getline piece < file) > 0; n++) text = n ? text RS piece : piece
    close(file)
    if (substr(text, 1, 3) == "\357\273\277") text = substr(text, 4)
    gsub(/\r\n/, "\n", text)
    open[file] = 1
    count = split(text, lines, "\n")
    for (n = 1; n <= count; n++) {
        directive = lines[n]
        if (in_comment || !sub(/^[ \t]*#[ \t]*/, "", directive)) directive = ""
        in_comment = ends_in_comment(lines[n], in_comment)
        if (once == "" && directive ~ /^pragma[ \t]+once([ \t\r]|$)/) {
            once = guard(text)
            emit("#ifndef " once "\n#define " once "\n")
            mark(n + 1, file)
        } else if ((included = resolve(directive, file)) == "") emit(lines[n] (n < count ? "\n" : ""))
        else if (included in open) emit("\n")
        else {
            piece = included
            gsub(/[ #:]/, "\\\\&", piece)
            gsub(/[$]/, "$$", piece)
            print ARGV[1] ": " piece "\n" piece ":" > (ARGV[1] ".d")
            mark(1, included)
            inline(included)
            mark(n + 1 - in_comment, file)
            if (in_comment) emit("/*\n")
        }
    }
    if (once != "") emit("\n#endif\n")
    delete open[file]
}
BEGIN {
    RS = "\001"
    for (i = 1; i < 256; i++) code[sprintf("%c", i)] = i
    printf "" > (ARGV[1] ".d")
    print "#include <stddef.h>\nconst char " ARGV[2] "[] = {"
    inline(ARGV[3])
    print (size % 24 ? "\n" : "") "0};\nconst size_t " ARGV[2] "_size = " size + 0 ";"
}
