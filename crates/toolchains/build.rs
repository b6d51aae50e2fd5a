fn main() {
    // Both folders are compiled into the binary, and `include_dir!` does not tell cargo so.
    println!("cargo::rerun-if-changed=recipes");
    println!("cargo::rerun-if-changed=toolchains");
}
