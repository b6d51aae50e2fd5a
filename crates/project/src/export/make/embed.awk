# OUTPUT SYMBOL KERNEL FOLDER...: prints C source that holds the kernel, with the project's files
# in place of their #include lines, and lists those files in OUTPUT.read. A guarded file is left
# out where the compiler is sure to have read it already.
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
function is_file(path,    quoted) {
    quoted = path
    gsub(/'/, "'\"'\"'", quoted)
    return path in count || system("test -f '" quoted "'") == 0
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
function without_comments(line,    quote, i, c, pair, kept) {
    for (i = 1; i <= length(line); i++) {
        c = substr(line, i, 1)
        pair = substr(line, i, 2)
        if (pair == (in_comment ? "*/" : "/*") && quote == "") { in_comment = !in_comment; kept = kept " "; i++ }
        else if (in_comment) continue
        else if (pair == "//" && quote == "") break
        else if (c == "\\" && quote != "") { kept = kept pair; i++ }
        else { kept = kept c; quote = quote == "" ? (c ~ /["']/ ? c : "") : (c == quote ? "" : quote) }
    }
    return kept
}
function once_macro(text,    i, a, b) {
    for (i = 1; i <= length(text); i++) {
        a = (a * 257 + code[substr(text, i, 1)]) % 2147483647
        b = (b * 263 + code[substr(text, i, 1)]) % 2147483629
    }
    return sprintf("GPUKILN_ONCE_%08x%08x", a, b)
}
# Fills in each line's kind and operand, and the file's guard and once, which are macros.
function parse(file,    text, piece, lines, n, it, word, found, seen, depth) {
    for (n = 0; (getline piece < file) > 0; n++) text = n ? text RS piece : piece
    close(file)
    if (substr(text, 1, 3) == "\357\273\277") text = substr(text, 4)
    gsub(/\r\n/, "\n", text)
    count[file] = split(text, lines, "\n")
    in_comment = 0
    for (n = 1; n <= count[file]; n++) {
        source[file, n] = lines[n] (n < count[file] ? "\n" : "")
        it = without_comments(lines[n])
        commented[file, n] = in_comment
        word = it ~ /^[ \t\r]*$/ ? "" : "other"
        if (lines[n - 1] !~ /\\$/ && sub(/^[ \t]*#[ \t]*/, "", it) && match(it, /^[a-z]+/)) {
            word = substr(it, 1, RLENGTH)
            if (word != "include") sub(/^[a-z]+[ \t]*/, "", it)
            if (word == "if" && it ~ /^![ \t]*defined[ \t(]*[A-Za-z0-9_]+[ \t\r)]*$/) {
                sub(/^![ \t]*defined[ \t(]*/, "", it)
                word = "ifndef"
            }
            if (word != "include") sub(/[^A-Za-z0-9_].*/, "", it)
            if (word == "pragma" && it == "once") { word = "once"; once[file] = once_macro(text) }
        }
        kind[file, n] = word
        operand[file, n] = it
        if (word != "" && word != "once") seen[++found] = n
    }
    if (found < 3 || kind[file, seen[1]] != "ifndef" || kind[file, seen[2]] != "define" ||
        operand[file, seen[1]] != operand[file, seen[2]] || kind[file, seen[found]] != "endif") return
    for (n = 3; n < found; n++) {
        word = kind[file, seen[n]]
        if (!depth && word ~ /^(el|endif)/) return
        depth += (word ~ /^if/) - (word == "endif")
    }
    guard[file] = operand[file, seen[1]]
    kind[file, seen[1]] = kind[file, seen[found]] = "other"
}
# A macro is sure to be set while the branch that defined it is open.
function enter_branch() { is_open[branch[++level] = ++branches] = 1 }
function leave_branch() { if (level > 1) is_open[branch[level--]] = 0 }
function is_set(name) { return name != "" && is_open[set_in[name]] && !(name in undefined) }
function set(name, file) {
    if (!is_open[set_in[name]]) set_in[name] = branch[level]
    definer[name] = definer[name] == "" || definer[name] == file ? file : "/"
}
function is_only_for(name, file) {
    return name == "" || (definer[name] == "" || definer[name] == file) && !(name in undefined)
}
function inline(file, depth,    n, word, included, before, is_sure) {
    if (depth > 200 || ++includes > 50000) {
        print ARGV[3] " has too many includes, or too deep ones, at " file > "/dev/stderr"
        exit 1
    }
    open[file] = 1
    if (!(is_sure = is_only_for(guard[file], file) && is_only_for(once[file], file))) enter_branch()
    if (once[file] != "") emit("#ifndef " once[file] "\n")
    if (once[file] != "" || depth > 1) mark(1, file)
    for (n = 1; n <= count[file]; n++) {
        word = kind[file, n]
        included = word == "include" ? resolve(operand[file, n], file) : ""
        if (word != "once" && included == "") {
            if (word ~ /^(el|endif)/) leave_branch()
            if (word ~ /^(if|el)/) enter_branch()
            if (word == "define") set(operand[file, n], file)
            if (word == "undef") undefined[operand[file, n]] = 1
            emit(source[file, n])
            continue
        }
        before = size
        if (commented[file, n - 1]) emit("*/\n")
        if (word == "once") {
            set(once[file], file)
            emit("#define " once[file] "\n")
        } else {
            if (!(included in count)) { parse(included); print included > (ARGV[1] ".read") }
            if (!(included in open) && !is_set(guard[included]) && !is_set(once[included])) inline(included, depth + 1)
        }
        if (size > before) mark(n + 1 - commented[file, n], file)
        else if (!commented[file, n]) emit("\n")
        if (commented[file, n]) emit("/*\n")
    }
    if (once[file] != "") emit("\n#endif\n")
    if (!is_sure) { leave_branch(); if (guard[file] != "") set(guard[file], file) }
    delete open[file]
}
BEGIN {
    RS = "\001"
    for (i = 1; i < 256; i++) code[sprintf("%c", i)] = i
    printf "" > (ARGV[1] ".read")
    print "#include <stddef.h>\nconst char " ARGV[2] "[] = {"
    enter_branch()
    parse(ARGV[3])
    inline(ARGV[3], 1)
    print (size % 24 ? "\n" : "") "0};\nconst size_t " ARGV[2] "_size = " size + 0 ";"
}
