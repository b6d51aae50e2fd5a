//! The options of nvcc, and of the programs that it starts. `table.rs` has the notation.

use std::sync::LazyLock;

use super::notation::Table;
use super::{Goal, Program, Role};

/// With one of these, nvcc hands the options that it does not know to its host compiler.
pub const FORWARDING: [&str; 2] = ["-forward-unknown-to-host-compiler", "-forward-unknown-opts"];

/// A test holds this to `nvcc --help`.
pub static NVCC: LazyLock<Table> = LazyLock::new(|| {
    Table::new(&[&[
        (Role::ResponseFile, "-optf<=>|--options-file<=>"),
        (Role::Goal(Goal::Object), "-c|--compile -dc|--device-c -dw|--device-w"),
        (Role::Goal(Goal::Code), "-ptx|--ptx -cubin|--cubin -fatbin|--fatbin"),
        (Role::Goal(Goal::DeviceLink), "-dlink|--device-link"),
        (Role::Goal(Goal::Syntax), "-fdevice-syntax-only|--fdevice-syntax-only"),
        (Role::Goal(Goal::Link), "-link|--link -lib|--lib"),
        (
            Role::Goal(Goal::Text),
            "-E|--preprocess -M|--generate-dependencies -MM|--generate-nonsystem-dependencies
             -cuda|--cuda -h|--help -V|--version -arch-ls|--list-gpu-arch -code-ls|--list-gpu-code",
        ),
        (Role::Output, "-o<=>|--output-file<=>"),
        (Role::Language, "-x<=>|--x<=>"),
        (
            Role::Depfile,
            "-MD|--generate-dependencies-with-compile -MF<=>|--dependency-output<=>
             -MMD|--generate-nonsystem-dependencies-with-compile -MP|--generate-dependency-targets
             -MT<=>|--dependency-target-name<=>",
        ),
        (Role::Macro, "-D<=*>|--define-macro<=> -U<=*>|--undefine-macro<=>"),
        (Role::IncludeDir, "-I<=*>|--include-path<=> -isystem<=>|--system-include<=>"),
        (Role::ForcedInclude, "-include<=>|--pre-include<=>"),
        (Role::LibraryDir, "-L<=*>|--library-path<=>"),
        (Role::Library, "-l<=*>|--library<=>"),
        (Role::PassOn(Program::Gcc), "-Xcompiler<=>|--compiler-options<=>"),
        (Role::PassOn(Program::Linker), "-Xlinker<=>|--linker-options<=>"),
        (Role::PassOn(Program::Cudafe), "-Xcudafe<=>|--cudafe-options<=>"),
        (Role::PassOn(Program::Cicc), "-Xcicc<=>|--cicc-options<=>"),
        (Role::PassOn(Program::Ptxas), "-Xptxas<=>|--ptxas-options<=>"),
        (Role::PassOn(Program::Nvlink), "-Xnvlink<=>|--nvlink-options<=>"),
        (Role::PassOn(Program::Fatbinary), "-Xfatbin<=>|--fatbin-options<=>"),
        (
            Role::Plain,
            "-arch<=>|--gpu-architecture<=> -code<=>|--gpu-code<=> -gencode<=>|--generate-code<=>
             -ccbin<=>|--compiler-bindir<=> -O<=*>|--optimize<=> -Ofc<=>|--Ofast-compile<=>
             -m<=>|--machine<=> -m64|--m64 -std<=>|--std<=> -dopt<=>|--dopt<=> -ftz<=>|--ftz<=>
             -rdc<=>|--relocatable-device-code<=> -fmad<=>|--fmad<=> -prec-div<=>|--prec-div<=>
             -prec-sqrt<=>|--prec-sqrt<=> -cudart<=>|--cudart<=> -cudadevrt<=>|--cudadevrt<=>
             -default-stream<=>|--default-stream<=> -maxrregcount<=>|--maxrregcount<=>
             -split-compile<=>|--split-compile<=> -compress-mode<=>|--compress-mode<=>
             -split-compile-extended<=>|--split-compile-extended<=> -Werror<=>|--Werror<=>
             -ftemplate-depth<=>|--ftemplate-depth<=> -diag-error<=>|--diag-error<=>
             -ftemplate-backtrace-limit<=>|--ftemplate-backtrace-limit<=> -e<=>|--entries<=>
             -diag-warn<=>|--diag-warn<=> -diag-suppress<=>|--diag-suppress<=>
             -brief-diag<=>|--brief-diagnostics<=> -frandom-seed<=>|--frandom-seed<=>
             -device-entity-has-hidden-visibility<=>|--device-entity-has-hidden-visibility<=>
             -device-stack-protector<=>|--device-stack-protector<=> -jtd<=>|--jump-table-density<=>
             -static-global-template-stub<=>|--static-global-template-stub<=>
             -opt-info<=>|--optimization-info<=> -sanitize<=>|--sanitize<=> -dQ<=>|--version-ident<=>
             -fdevice-sanitize<=>|--fdevice-sanitize<=> -Xarchive<=>|--archive-options<=>
             -t<=>|--threads<=>|-t0*|-t1*|-t2*|-t3*|-t4*|-t5*|-t6*|-t7*|-t8*|-t9*",
        ),
        (
            Role::Plain,
            "-Wdefault-stream-launch|--Wdefault-stream-launch -Wreorder|--Wreorder
             -Wext-lambda-captures-this|--Wext-lambda-captures-this -w|--disable-warnings
             -Wmissing-launch-bounds|--Wmissing-launch-bounds -dlto|--dlink-time-opt -lto|--lto
             -Wno-deprecated-declarations|--Wno-deprecated-declarations -pg|--profile
             -Wno-deprecated-gpu-targets|--Wno-deprecated-gpu-targets -shared|--shared
             -allow-unsupported-compiler|--allow-unsupported-compiler -restrict|--restrict
             -astoolspatch|--compile-as-tools-patch -err-no|--display-error-number
             -no-err-no|--no-display-error-number -extended-lambda|--extended-lambda
             -expt-extended-lambda|--expt-extended-lambda -ewp|--extensible-whole-program
             -expt-relaxed-constexpr|--expt-relaxed-constexpr -gen-opt-lto|--gen-opt-lto
             -extra-device-vectorization|--extra-device-vectorization -jobserver|--jobserver
             -forward-unknown-opts|--forward-unknown-opts -no-compress|--no-compress
             -forward-unknown-to-host-compiler|--forward-unknown-to-host-compiler
             -forward-unknown-to-host-linker|--forward-unknown-to-host-linker --no-align-double
             -keep-device-functions|--keep-device-functions -nodlink|--no-device-link
             -noeh|--no-exceptions -nohdinitlist|--no-host-device-initializer-list
             -nohdmoveforward|--no-host-device-move-forward -objtemp|--objdir-as-tempdir
             -reloc-ptx|--relocatable-ptx -res-usage|--resource-usage -use_fast_math|--use_fast_math
             -r|--relocatable-link|--host-relocatable-link -use-local-env|--use-local-env
             -force-cl-env-setup|--force-cl-env-setup
             -skip-ptx-semantics-check|--skip-ptx-semantics-check -Wconversion|--Wconversion
             -concat|--concat -fmax-errors<=>|--fmax-errors<=> -simt-only|--simt-only -utf-8|--utf-8
             -safety-compat|--safety-compatibility -stdlib<=>|--stdlib<=>",
        ),
        (Role::RecordsFolder, "-g|--debug -G|--device-debug -lineinfo|--generate-line-info"),
        (
            Role::OtherFiles,
            "-keep|--keep -keep-dir<=>|--keep-dir<=> -save-temps|--save-temps
             -src-in-ptx|--source-in-ptx -ldir<=>|--libdevice-directory<=> -noprof|--dont-use-profile
             -target-dir<=>|--target-directory<=> -arbin<=>|--archiver-binary<=>
             -hls<=>|--host-linker-script<=> -aug-hls|--augment-host-linker-script
             -qpp-config<=>|--qpp-config<=> -ddp<=>|--dependency-drive-prefix<=>
             -dp<=>|--drive-prefix<=> -idp<=>|--input-drive-prefix<=> -optix-ir|--optix-ir
             -ltoir|--ltoir -apply-controls<=>|--apply-controls<=> -prune|--prune
             -Xnvprune<=>|--nvprune-options<=> -enable-tile|--enable-tile -tile-only|--tile-only
             -tile-preview<=>|--tile-preview<=> -tilebc|--tilebc -tilecubin|--tilecubin
             -tilefatbin|--tilefatbin -Xtileiras<=>|--tileiras-options<=>",
        ),
        (
            Role::Erratic,
            "- -dryrun|--dryrun -v|--verbose -v2|--verbose2 -time<=>|--time<=> -run|--run
             -run-args<=>|--run-args<=> -clean|--clean-targets -odir<=>|--output-directory<=>
             -fdevice-time-trace<=>|--fdevice-time-trace<=>
             -fdevice-time-trace-granularity<=>|--fdevice-time-trace-granularity<=>",
        ),
    ]])
});

/// cudafe++ and cicc, whose options NVIDIA does not document. These are the ones in common use.
pub static FRONT_END: LazyLock<Table> = LazyLock::new(|| {
    Table::new(&[&[(
        Role::Plain,
        "--diag_suppress<=> --diag_warning<=> --diag_error<=> --diag_remark<=> --error_limit<=>
         --display_error_number --no_display_error_number --promote_warnings --remarks -w -O*
         --pending_instantiations<=> --max_cost_constexpr_call<=> --max_depth_constexpr_call<=>",
    )]])
});

pub static PTXAS: LazyLock<Table> = LazyLock::new(|| {
    Table::new(&[&[
        (Role::ResponseFile, "-optf<=>|--options-file<=>"),
        (
            Role::Plain,
            "-O<=*>|--opt-level<=> -Ofc<=>|--Ofast-compile<=> -v|--verbose -w|--disable-warnings
             -allow-expensive-optimizations<=>|--allow-expensive-optimizations<=> -c|--compile-only
             -astoolspatch|--compile-as-tools-patch -annotate|--compiler-annotations
             -dlcm<=>|--def-load-cache<=> -dscm<=>|--def-store-cache<=> -e<=>|--entry<=>
             -flcm<=>|--force-load-cache<=> -fscm<=>|--force-store-cache<=> -fmad<=>|--fmad<=>
             -func-maxrregcount<=>|--device-function-maxrregcount<=> -maxntid<=>|--maxntid<=>
             -device-stack-protector<=>|--device-stack-protector<=> -ret-end|--return-at-end
             -disable-optimizer-consts|--disable-optimizer-constants -Werror|--warning-as-error
             -no-bb-merge|--dont-merge-basicblocks -ewp|--extensible-whole-program
             -g-tmem-access-check|--g-tensor-memory-access-check -sanitize<=>|--sanitize<=>
             -gno-tmem-access-check|--gno-tensor-memory-access-check -warn-spills|--warn-on-spills
             -legacy-bar-warp-wide-behavior|--legacy-bar-warp-wide-behavior
             -make-errors-visible-at-exit|--make-errors-visible-at-exit
             -maxrregcount<=>|--maxrregcount<=> -minnctapersm<=>|--minnctapersm<=>
             -opt-fp-atomics|--optimize-float-atomics -pic<=>|--position-independent-code<=>
             -override-directive-values|--override-directive-values
             -preserve-relocs|--preserve-relocs -regUsageLevel<=>|--register-usage-level<=>
             -sp-bounds-check|--sp-bounds-check -split-compile<=>|--split-compile<=> -suppress-*
             --suppress-* -warn-double-usage|--warn-on-double-precision-use
             -warn-lmem-usage|--warn-on-local-memory-usage",
        ),
        (Role::RecordsFolder, "-g|--device-debug -lineinfo|--generate-line-info"),
    ]])
});

pub static NVLINK: LazyLock<Table> = LazyLock::new(|| {
    Table::new(&[&[
        (Role::ResponseFile, "-optf<=>|--options-file<=>"),
        (
            Role::Plain,
            "-g|--debug -v|--verbose -w|--disable-warnings -disable-infos|--disable-infos
             -extrawarn|--extra-warnings -Werror|--warning-as-error -suppress-* --suppress-*
             -ignore-host-info|--ignore-host-info -use-host-info|--use-host-info
             -kernels-used<=>|--kernels-used<=> -variables-used<=>|--variables-used<=>
             -maxrregcount<=>|--maxrregcount<=> -preserve-relocs|--preserve-relocs
             -report-arch|--report-arch -split-compile<=>|--split-compile<=>",
        ),
    ]])
});

pub static FATBINARY: LazyLock<Table> = LazyLock::new(|| {
    Table::new(&[&[
        (Role::ResponseFile, "-optf<=>|--options-file<=>"),
        (
            Role::Plain,
            "-compress<=>|--compress<=> -compress-all|--compress-all -g|--debug
             -compress-mode<=>|--compress-mode<=>",
        ),
    ]])
});
