//! The options of GCC and Clang, and of the programs that they start. `table.rs` has the notation.

use std::sync::LazyLock;

use rustc_hash::FxHashSet;

use super::notation::{Rows, Table};
use super::{Goal, Program, Role};

pub static DRIVER: LazyLock<Table> =
    LazyLock::new(|| Table::new(&[PREPROCESSING, DRIVING]).with_switches(is_switch));

/// Those that the driver and the preprocessor read alike.
const PREPROCESSING: Rows = &[
    (Role::ResponseFile, "@*"),
    (Role::Macro, "-D<*>|--define-macro<=> -U<*>|--undefine-macro<=>"),
    (
        Role::IncludeDir,
        "-I<*>|--include-directory<=> -iquote<*> -isystem<*> -isystem-after<*> -cxx-isystem<*>
         -stdlib++-isystem<*> -idirafter<*>|--include-directory-after<=>",
    ),
    (Role::ForcedInclude, "-include<*>|--include<=> -imacros<*>|--imacros<=>"),
    (Role::Depfile, "-MF<*> -MT<*> -MQ<*> -MP"),
    (
        Role::Plain,
        "-W* -w|--no-warnings -pedantic|--pedantic -pedantic-errors|--pedantic-errors -std=*|--std<=>
         -ansi|--ansi -undef -nostdinc|--no-standard-includes -nostdinc++ -nostdlibinc -nobuiltininc
         -trigraphs|--trigraphs -traditional-cpp -C|--comments -CC -P|--no-line-commands
         -A<*>|--assert<=> -isysroot<*> -iprefix<*>|--include-prefix<=> -iwithsysroot<*>
         -iwithprefix<*>|--include-with-prefix<=> -iwithprefixbefore<*> -imultilib<*>
         -imultiarch<*> -iframework<*> -iframeworkwithsysroot<*> -F<*> -fopenmp",
    ),
    (Role::OtherFiles, "-include-pch<> -ivfsoverlay<*> -remap -I- -fworking-directory"),
];

const DRIVING: Rows = &[
    (Role::Goal(Goal::Object), "-c|--compile"),
    (Role::Goal(Goal::Code), "-S|--assemble"),
    (Role::Goal(Goal::Syntax), "-fsyntax-only"),
    (
        Role::Goal(Goal::Text),
        "-E|--preprocess -M|--dependencies -MM|--user-dependencies -### --help* --version
         --target-help -print-* --print-* -dumpversion -dumpfullversion -dumpmachine -dumpspecs",
    ),
    (Role::Output, "-o<*>|--output<=>"),
    (Role::Language, "-x<*>|--language<=>"),
    (Role::Depfile, "-MD|--write-dependencies -MMD|--write-user-dependencies"),
    (Role::LibraryDir, "-L<*>|--library-directory<=>"),
    (Role::Library, "-l<*>"),
    (Role::PassOn(Program::Preprocessor), "-Wp,* -Xpreprocessor<>"),
    (Role::PassOn(Program::ClangFrontEnd), "-Xclang<=>"),
    (Role::PassOn(Program::Assembler), "-Wa,* -Xassembler<>|--for-assembler<=>"),
    (Role::PassOn(Program::Linker), "-Wl,* -Xlinker<>|--for-linker<=>"),
    (
        Role::Plain,
        "-O*|--optimize|--optimize=* -m* -g0 -pipe|--pipe -pthread -pthreads -p -pg|--profile
         --param<=> --all-warnings --extra-warnings --sysroot<=> --target=*|-target<> -arch<>
         -stdlib=*|--stdlib<=> -rtlib=*|--rtlib<=> -unwindlib=*|--unwindlib=* -cl-* -fbuiltin-*
         -fno-builtin-* -ffixed-* -fcall-used-* -fcall-saved-* -ftemplate-depth-* -finline-limit-*
         -fno-sanitize=* -fdiagnostics-format=text -Qunused-arguments -Qn -Qy -H -integrated-as
         -no-integrated-as -no-canonical-prefixes -ffile-prefix-map=* -fdebug-prefix-map=*
         -fmacro-prefix-map=* -fdebug-compilation-dir<=> -ffile-compilation-dir=* -fno-lto
         -emit-llvm -ObjC -ObjC++ --no-default-config",
    ),
    // Clang's for CUDA and HIP.
    (
        Role::Plain,
        "--offload-arch=*|--cuda-gpu-arch=* --no-offload-arch=*|--no-cuda-gpu-arch=* -cuid=*
         --cuda-include-ptx=* --no-cuda-include-ptx=* --cuda-device-only|--offload-device-only
         --cuda-host-only|--offload-host-only --offload-new-driver --no-offload-new-driver
         --cuda-noopt-device-debug --no-cuda-noopt-device-debug --no-cuda-version-check --cuda-path=*
         --rocm-path=* --hip-path=* --hip-version=* --rocm-device-lib-path=*|--hip-device-lib-path=*
         -nogpuinc|-nocudainc -nogpulib|-nocudalib -fgpu-rdc|-fcuda-rdc -fno-gpu-rdc|-fno-cuda-rdc
         -fgpu-flush-denormals-to-zero|-fcuda-flush-denormals-to-zero -fcuda-short-ptr
         -fgpu-approx-transcendentals|-fcuda-approx-transcendentals -fgpu-default-stream=*
         -fgpu-defer-diag -fgpu-allow-device-init --gpu-max-threads-per-block=* --offload-compress",
    ),
    // For the link.
    (
        Role::Plain,
        "-shared|--shared -static|--static -static-pie -pie|--pie -no-pie|-nopie -r -s -rdynamic
         -nostdlib|--no-standard-libraries -nostdlib++ -nodefaultlibs -nostartfiles -nolibc
         -static-lib* -shared-lib* -static-openmp -symbolic -fuse-ld=* -u<> -e<>|--entry<=> -z<>
         -T<*> -rpath<> -dynamiclib -dynamic -bundle -bundle_loader<> -dead_strip -flat_namespace
         -all_load -force_load<> -framework<> -weak_framework<> -install_name<> -undefined<>
         -current_version<> -compatibility_version<> -exported_symbols_list<>
         -unexported_symbols_list<> -headerpad_max_install_names",
    ),
    (
        Role::RecordsFolder,
        "-g|--debug -g1 -g2 -g3 -ggdb* -glldb -gdwarf* -gz* -gfull -gused -gline-tables-only
         -gline-directives-only -gcolumn-info -gstrict-dwarf -gpubnames -ggnu-pubnames -gno-*
         -grecord-gcc-switches -grecord-command-line -frecord-gcc-switches -frecord-command-line
         -gembed-source -flto -flto=* -fsanitize=* -fdiagnostics-absolute-paths",
    ),
    (
        Role::OtherFiles,
        "--coverage|-coverage -ftest-coverage -fprofile-* -fauto-profile* -fbranch-probabilities
         -fcoverage-* -gsplit-dwarf* -fstack-usage -fcallgraph-info* -fdump-* -fopt-info*
         -fsave-optimization-record* -foptimization-record-* -save-temps*|--save-temps* -aux-info<=>
         -dumpbase<> -dumpbase-ext<> -dumpdir<> -MJ<*> --serialize-diagnostics<> -fplugin*
         -fpass-plugin=* -specs<=>|--specs<=> --config<=> -B<*>|--prefix<=> --gcc-toolchain=*
         --gcc-install-dir=* -resource-dir<=> --ld-path=* -wrapper<> -fmodule* -fcxx-modules
         -fprebuilt-module-path=* -fdeps-* -fpch-* -fpreprocessed -fsanitize-ignorelist=*
         -fsanitize-blacklist=* -fsanitize-coverage* -fdiagnostics-format=* -mllvm<=> -module-*
         -working-directory<=> -index-store-path<> -Xarch_host<> -Xarch_device<> -Xarch_x86_64<>
         -Xarch_arm64<> -Xcuda-ptxas<> -Xcuda-fatbinary<> -Xanalyzer<> -Xopenmp-target<>
         -filelist<> -object -objcmt-*",
    ),
    (
        Role::Erratic,
        "- -v|--verbose -Q -time* -ftime-report* -ftime-trace* -fmem-report* -fproc-stat-report*
         -fstats -save-stats* -gen-reproducer* -gen-cdb-fragment-path<> --analyze -MG",
    ),
];

/// Whether this is an `-f` option that only changes code or diagnostics. The list has them without
/// `-f` and `-fno-`, and with `=` if they take a value.
fn is_switch(word: &str) -> bool {
    static SWITCHES: LazyLock<FxHashSet<&str>> =
        LazyLock::new(|| include_str!("gcc-switches.txt").split_ascii_whitespace().collect());
    let name = word.strip_prefix("-fno-").or(word.strip_prefix("-f"));
    name.and_then(|name| name.split_inclusive('=').next()).is_some_and(|it| SWITCHES.contains(it))
}

/// Whether the driver compiles a file of this name into an object.
pub fn is_source(name: &str) -> bool {
    let endings = "c cc cp cpp cxx c++ C CPP i ii m mm s S sx cu hip";
    name.rsplit_once('.').is_some_and(|(_, ending)| endings.split(' ').any(|known| known == ending))
}

/// Here the options that ask for a depfile also name it.
pub static PREPROCESSOR: LazyLock<Table> =
    LazyLock::new(|| Table::new(&[PREPROCESSING, &[(Role::Depfile, "-MD<> -MMD<>")]]));

pub static CLANG_FRONT_END: LazyLock<Table> = LazyLock::new(|| {
    const OWN: Rows = &[(
        Role::Plain,
        "-finclude-default-header -fdeclare-opencl-builtins -fno-pch-timestamp -fcolor-diagnostics
         -fnative-half-type -disable-O0-optnone -disable-llvm-passes -target-feature<> -target-cpu<>",
    )];
    Table::new(&[PREPROCESSING, OWN])
});

pub static ASSEMBLER: LazyLock<Table> = LazyLock::new(|| {
    Table::new(&[&[
        (Role::ResponseFile, "@*"),
        (
            Role::Plain,
            "--noexecstack --execstack --32 --64 --x32 -m* -O* -I<*> --defsym<=> -W|--no-warn --warn
             --fatal-warnings -L|--keep-locals --compress-debug-sections* --nocompress-debug-sections
             --debug-prefix-map<=> --gsframe --generate-missing-build-notes=* -q",
        ),
        (Role::RecordsFolder, "-g|--gen-debug --gdwarf* -gdwarf*"),
        (Role::OtherFiles, "-a* --MD<=> -o<>"),
        (Role::Erratic, "--statistics -v --version"),
    ]])
});

/// GNU's, LLVM's and Apple's. The files that these options name are among those that it lists.
pub static LINKER: LazyLock<Table> = LazyLock::new(|| {
    Table::new(&[&[
        (Role::ResponseFile, "@*"),
        (Role::LibraryDir, "-L<*>|--library-path<=>"),
        (Role::Library, "-l<*>|--library<=>"),
        (
            Role::Plain,
            "-rpath<=>|--rpath<=> -rpath-link<=>|--rpath-link<=> -soname<=>|--soname<=>|-h<> -z<*>
             -O<*> -m<> -u<>|--undefined<=> -e<>|--entry<=> -T<*>|--script<=> --wrap<=>|-wrap<=>
             --version-script<=>|-version-script<=> --dynamic-list<=> --defsym<=> --exclude-libs<=>
             --dynamic-linker<=>|-dynamic-linker<=> --hash-style<=> --export-dynamic-symbol<=>
             --require-defined<=> --unresolved-symbols<=> --as-needed --no-as-needed
             --whole-archive|-whole-archive --no-whole-archive|-no-whole-archive --start-group|-(
             --end-group|-) --push-state --pop-state --gc-sections|-gc-sections --no-gc-sections
             --print-gc-sections --no-undefined|-no-undefined --allow-shlib-undefined
             --no-allow-shlib-undefined --no-undefined-version --undefined-version
             --allow-multiple-definition --export-dynamic|-export-dynamic|-E --enable-new-dtags
             --disable-new-dtags --copy-dt-needed-entries --no-copy-dt-needed-entries --build-id
             --build-id=sha1 --build-id=md5 --build-id=fast --build-id=none --eh-frame-hdr
             -Bstatic -Bdynamic -Bsymbolic -Bsymbolic-functions -static -shared -pie -no-pie
             --strip-all|-s --strip-debug|-S --discard-all|-x -X --sort-common --sort-section<=>
             --relax --no-relax --icf=* --gdb-index --compress-debug-sections=* --fatal-warnings
             --no-fatal-warnings --warn-* --no-warn-* --color-diagnostics* --no-keep-memory
             --default-symver --emit-relocs",
        ),
        (
            Role::Plain,
            "-install_name<> -undefined<> -current_version<> -compatibility_version<> -framework<>
             -weak_framework<> -F<*> -force_load<> -all_load -ObjC -exported_symbol<>
             -unexported_symbol<> -exported_symbols_list<> -unexported_symbols_list<> -U<>
             -oso_prefix<> -headerpad<> -headerpad_max_install_names -adhoc_codesign
             -no_adhoc_codesign -dead_strip -dead_strip_dylibs -flat_namespace -search_paths_first
             -export_dynamic -no_compact_unwind -no_warn_duplicate_libraries -fatal_warnings
             -bind_at_load -reproducible -ld_classic -stack_size<> -w",
        ),
        (
            Role::OtherFiles,
            "-Map<=>|--Map<=> -map<> --dependency-file<=> -dependency_info<> --out-implib<=> -R<*>
             --just-symbols<=> --retain-symbols-file<=> -plugin<=> -filelist<> -order_file<>
             -object_path_lto<> -lto_library<> -o<>",
        ),
        (Role::Erratic, "--build-id=uuid --stats -v --version"),
    ]])
});
