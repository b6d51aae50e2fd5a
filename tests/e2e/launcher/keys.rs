//! When a launcher's result may serve again, and when it may not.

use super::{counts, tool};
use crate::support::{GPUKILN, Project, Road};

const PROGRAM: &str = r#"
    //- one/app/main.c
    #include <value.h>
    int main(void) { return VALUE; }
    //- one/common/value.h
    #define VALUE 1
    //- one/wrapped-cc
    #!/bin/sh
    exec gcc $EXTRA "$@"
"#;

/// `$L` is the launcher, and `gives N` checks the program that `main.o` makes.
fn script(project: &Project, script: &str) {
    let gives = "gives() { gcc main.o -o main; got=0; ./main || got=$?; test $got = $1; }";
    project.sh(&format!("set -x; L='{GPUKILN} launch'; {gives}\n{script}")).ok();
}

fn on_both_roads(text: &str) {
    Road::BOTH.into_iter().for_each(|road| script(&Project::new(PROGRAM).on(road), text));
}

#[test]
fn another_checkouts_neighbours_are_its_own() {
    for option in
        ["-I../common", "-I$PWD/../common", "-isystem ../common", "-isystem $PWD/../common"]
    {
        on_both_roads(&format!(
            "cp -R one two; cp -R one same; echo '#define VALUE 2' > two/common/value.h
             for it in one:1 two:2 same:1; do
                 (cd ${{it%:*}}/app; $L gcc {option} -MD -MF ours.d -c main.c; gives ${{it#*:}}
                  gcc {option} -MD -c main.c
                  test \"$(xargs < ours.d | tr -d '\\\\ ')\" = \"$(xargs < main.d | tr -d '\\\\ ')\")
             done"
        ));
    }
}

#[test]
fn a_precompiled_header_counts() {
    on_both_roads(
        "cd one/app; : > value.h; : > pch.h
         for n in 3 4; do
             echo \"#define VALUE $n\" > text.h; gcc text.h -o pch.h.gch
             $L gcc -I. -include pch.h -c main.c; gives $n
         done",
    );
}

#[test]
fn a_retargeted_link_is_seen() {
    on_both_roads(
        "cd one/app; cp -R ../common ../other; echo '#define VALUE 2' > ../other/value.h; mkdir sys
         for it in common:1 other:2 common:1; do
             ln -sfn ../${it%:*} current; ln -sf $PWD/../${it%:*}/value.h sys/value.h
             for dir in current sys; do $L gcc -isystem $PWD/$dir -c main.c; gives ${it#*:}; done
         done",
    );
}

#[test]
fn whatever_a_wrapper_or_a_tool_behind_the_compiler_reads_counts() {
    on_both_roads(
        r##"cd one/app; : > value.h; mkdir bin
           for n in 3 4; do EXTRA=-DVALUE=$n $L ../wrapped-cc -I. -c main.c; gives $n; done
           for n in 5 6; do echo "#define VALUE $n" > ../common/value.h; CPATH=../common $L gcc -c main.c; gives $n; done"##,
    );
    on_both_roads(
        r#"cd one/app; mkdir bin; echo 'main: movl $N, %eax; ret; .globl main' > main.s
           $L gcc -Wa,--defsym,N=1 -c main.s; gives 1
           printf '#!/bin/sh\nexec /usr/bin/as "$@" --defsym N=$WANTED\n' > bin/as; chmod +x bin/as
           for n in 7 8; do WANTED=$n PATH=$PWD/bin:$PATH $L gcc -c main.s; gives $n; done"#,
    );
}

#[test]
fn what_cannot_change_a_result_does_not_stop_its_being_shared() {
    for road in Road::BOTH {
        let project = Project::new(PROGRAM).on(road);
        let compile = "$L gcc -I$PWD/inc -MD -c $PWD/main.c";
        script(
            &project,
            &format!(
                "mv one/common one/app/inc; mkdir -p far/away home temp; cp -R one/app far/away; top=$PWD
                 cd one/app; {compile}; cd ../../far/away/app
                 export GPUKILN_HOME=${{GPUKILN_HOME:-$HOME/.cache/gpukiln/home}}
                 HOME=$top/home TMPDIR=$top/temp PATH=$top/absent:$PATH LANG=C.UTF-8 USER=other {compile}
                 grep -q $PWD/inc/value.h main.d; ! grep -q /one/ main.d"
            ),
        );
        assert_eq!(counts(&project), (1, 1), "{road:?}");
    }
}

#[test]
fn a_message_is_replayed_only_in_its_own_language_and_with_this_checkouts_names() {
    on_both_roads(
        "echo 'int f(void) { int idle; return 0; }' > one/app/main.c; cp -R one two
         for it in one:C two:C two:C.UTF-8; do (
             cd ${it%:*}/app; export LC_ALL=${it#*:}
             for colour in never always; do
                 call=\"gcc -Wall -fdiagnostics-color=$colour -c $PWD/main.c\"
                 test \"$($L $call 2>&1)\" = \"$($call 2>&1)\"
             done
         ); done",
    );
}

#[test]
fn the_place_of_a_source_counts_where_the_program_can_tell() {
    on_both_roads(
        "echo 'int main(void) { return sizeof __FILE__; }' > one/app/main.c; cp -R one longer
         for it in one longer; do (cd $it/app; $L gcc -c $PWD/main.c; gives $((${#PWD} + 8))); done",
    );
}

/// The toolkit's own program that asks the driver is replaced, as there is no GPU to ask.
#[test]
fn native_means_the_gpus_that_are_there_now() {
    let (nvcc, host) = (tool("linux-cuda12", "nvcc"), tool("linux-cuda12", "cxx"));
    let toolkit = nvcc.trim_end_matches("/bin/nvcc");
    script(
        &Project::new("//- k.cu\n__global__ void kernel() {}"),
        &format!(
            r#"cp -Rs '{toolkit}' cuda; rm cuda/bin/nvcc cuda/bin/__nvcc_device_query
               cp '{nvcc}' cuda/bin; printf '#!/bin/sh\nprintf $GPU\n' > cuda/bin/__nvcc_device_query
               chmod +x cuda/bin/__nvcc_device_query
               for gpu in 80 90; do
                   GPU=$gpu $L cuda/bin/nvcc -ccbin '{host}' -arch=native -c k.cu
                   cuda/bin/cuobjdump -lelf k.o | grep sm_$gpu
               done"#
        ),
    );
}

#[test]
fn trouble_of_its_own_leaves_the_call_to_the_compiler() {
    script(
        &Project::new(PROGRAM),
        r#"cd one/app; odd=$(printf 'caf\351'); : > file
           for trouble in GPUKILN_CACHE_DIR=file/cache GPUKILN_HOME=file/home GPUKILN_CACHE_SIZE=much \
               GPUKILN_MEMORY=none TMPDIR=/absent ODD=$odd; do
               rm -f main.o; test -z "$(env $trouble $L gcc -I../common -c main.c 2>&1)"; gives 1
           done
           mkdir $odd; cd $odd; $L gcc -I../../common -c ../main.c; gives 1
           status=0; $L no-such-compiler -c ../main.c || status=$?; test $status = 127"#,
    );
}

/// On a Mac the `host` target has `-arch arm64`.
#[test]
fn no_flag_of_the_host_target_is_added() {
    let project = Project::new(PROGRAM).with_env("GPUKILN_HOST", "osx-arm64");
    project.write("one/wrapped-cc", "#!/bin/sh\necho \"$@\" >&2; exec gcc \"$@\"\n");
    let call = "-Ione/common -c one/app/main.c";
    assert_eq!(project.gpukiln(&format!("launch one/wrapped-cc {call}")).ok().stderr.trim(), call);
}

#[test]
fn a_server_that_a_wrapper_starts_goes_on_working_and_nothing_is_cached() {
    let project = Project::new(PROGRAM);
    project.write(
        "one/wrapped-cc",
        "#!/bin/sh\nsetsid sh -c 'read _ < ask; cat main.c > answer' < /dev/null > /dev/null 2>&1 &\nexec gcc \"$@\"\n",
    );
    script(
        &project,
        "cd one/app; mkfifo ask answer; $L ../wrapped-cc -I../common -c main.c
         timeout 60 sh -c 'echo > ask; cmp answer main.c'",
    );
    assert_eq!(project.gpukiln("cache stats --json").ok().json()["entries"], 0);
}

#[test]
fn a_cmake_builds_messages_name_files_that_can_be_found() {
    let (nvcc, host) = (tool("linux-cuda12", "nvcc"), tool("linux-cuda12", "cxx"));
    script(
        &Project::new("//- src/k.cu\n__global__ void kernel() { int idle; }"),
        &format!(
            r#"mkdir build; echo "CMAKE_HOME_DIRECTORY:INTERNAL=$PWD" > build/CMakeCache.txt
               call="{nvcc} -ccbin {host} -arch=sm_80 -MD -c $PWD/src/k.cu"; cd build
               expected=$($call 2>&1; cat k.d)
               for round in miss hit; do rm k.*; test "$($L $call 2>&1; cat k.d)" = "$expected"; done"#
        ),
    );
}
