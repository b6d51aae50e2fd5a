# TARGET FILE...: prints that TARGET depends on every file that the preprocessed files came from.
BEGIN { target = ARGV[1]; ARGV[1] = "" }
/^# [0-9]+ "[^<]/ {
    file = substr($0, index($0, "\"") + 1)
    sub(/"[ 0-9]*$/, "", file)
    if (file in seen || file ~ /\/$/) next
    seen[file] = 1
    gsub(/[ #:]/, "\\\\&", file)
    gsub(/[$]/, "$$", file)
    print target ": " file "\n" file ":"
}
