//! TLS, secrets, instances and platforms, with nginx as the front door of a service.

use super::{EXECUTOR, THREE_FILES, buildbox, check, three_files};
use crate::nginx::Nginx;
use crate::support::Project;
use crate::tools;

const DOOR: &str = r#"
    server {
        listen 127.0.0.1:PORT ssl;
        http2 on;
        ssl_certificate KEYS/server.pem;
        ssl_certificate_key KEYS/server.key;
        ssl_client_certificate KEYS/ca.pem;
        ssl_verify_client on;
        location / {
            set $secrets "$http_authorization $http_x_team";
            if ($secrets != "Bearer open-sesame sesame,street") { return 401; }
            grpc_pass 127.0.0.1:BACK;
        }
        location /cache/ { return 404; }
    }
"#;

/// An authority, and a certificate by it for the server and for the client.
const KEYS: &str = r#"
    new="$OPENSSL req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -config /dev/null"
    $new -subj /CN=authority -addext basicConstraints=CA:TRUE -keyout ca.key -out ca.pem
    for name in server client; do
        $new -subj /CN=$name -addext subjectAltName=IP:127.0.0.1 -CA ca.pem -CAkey ca.key \
            -keyout $name.key -out $name.pem
    done
"#;

/// The large blobs are the tools.
fn is_small_and_has(blob: &[u8], word: &[u8]) -> bool {
    blob.len() < 1 << 16 && memchr::memmem::find(blob, word).is_some()
}

#[test]
fn a_service_gets_its_certificate_token_and_headers() {
    let keys =
        Project::new("").with_env("OPENSSL", tools::installed("nginx").with_file_name("openssl"));
    keys.sh(KEYS).ok();
    let (server, key) = (buildbox(2), |name| keys.path(name).display().to_string());
    let nginx =
        Nginx::start(&DOOR.replace("KEYS/", &key("")).replace("BACK", &server.port.to_string()));
    let all = [
        ("", format!("grpcs://127.0.0.1:{}", nginx.port)),
        ("_CA", key("ca.pem")),
        ("_CERT", key("client.pem")),
        ("_KEY", key("client.key")),
        ("_TOKEN", "open-sesame".into()),
        ("_HEADERS", "x-team=sesame,street\nx-other=1".into()),
        ("_PLATFORM", "OSFamily=linux".into()),
    ];
    let with_all_but = |project, variable: &str, left_out: &[&str]| {
        let settings = all.iter().filter(|(end, _)| !left_out.contains(end));
        settings.fold(project, |project: Project, (end, value)| {
            project.with_env(&format!("{variable}{end}"), value)
        })
    };
    let without = |left_out: &[&str]| with_all_but(three_files(0), EXECUTOR, left_out);
    assert_eq!(check(&without(&[]), "", None), 3);
    assert!(
        nginx.requests().contains("Execution/Execute")
            && nginx.requests().contains("ByteStream/Write")
    );
    without(&[])
        .gpukiln("doctor")
        .ok()
        .says(&["grpcs://127.0.0.1:", "one action"])
        .never_says(&["sesame", "warning: the remote"]);

    // The system's roots, where the machine says that they are.
    assert_eq!(
        check(&without(&["_CA"]).with_env("SSL_CERT_FILE", key("ca.pem")), "--no-cache", None),
        3
    );
    assert_eq!(check(&without(&["_CA"]), "", Some("invalid peer certificate")), 0);
    assert_eq!(check(&without(&["_CERT", "_KEY"]), "", Some("the remote executor")), 0);
    assert_eq!(
        check(&without(&["_TOKEN"]), "", Some("is GPUKILN_REMOTE_EXECUTOR_TOKEN right?")),
        0
    );

    // Over HTTP, the door lets us see that it has nothing.
    let cache = with_all_but(Project::new(THREE_FILES), "GPUKILN_REMOTE_CACHE", &[]);
    let cache =
        cache.with_env("GPUKILN_REMOTE_CACHE", format!("https://127.0.0.1:{}/cache", nginx.port));
    check(&cache.with_env("GPUKILN_REMOTE_CACHE_READ_ONLY", "1"), "", None);
    assert!(nginx.requests().contains("GET /cache/ac/"));
}

#[test]
fn the_instance_and_the_platform_reach_the_server() {
    let server = buildbox(2);
    let project =
        three_files(server.port).with_env("GPUKILN_REMOTE_EXECUTOR_PLATFORM", "z=last, a=first");
    assert_eq!(check(&project, "--no-cache", None), 3);
    // Each action and each command has them, sorted.
    let properties = b"\n\x01a\x12\x05first\n\t\n\x01z\x12\x04last";
    assert_eq!(server.evict(|blob| is_small_and_has(blob, properties)), 6);

    let elsewhere = format!("grpc://127.0.0.1:{}/no/such", server.port);
    assert_eq!(check(&three_files(0).with_env(EXECUTOR, elsewhere), "", Some("no/such")), 0);
}

#[test]
fn no_secret_reaches_a_child_or_a_worker() {
    let server = buildbox(2);
    let project = three_files(server.port)
        .with_env("GPUKILN_REMOTE_EXECUTOR_TOKEN", "sesame-1")
        .with_env("GPUKILN_REMOTE_EXECUTOR_HEADERS", "x-key=sesame-2")
        .with_env("GPUKILN_REMOTE_CACHE", "http://me:sesame-3@127.0.0.1:1")
        .with_env("GPUKILN_REMOTE_CACHE_TOKEN", "sesame-4")
        .with_env("LLVM_PASSWORD", "the user's own");
    let exec = project.gpukiln("exec -v --no-cache -- sh -ec 'cc -c two.c; env'").ok();
    exec.says(&["1 of them remotely", "LLVM_PASSWORD"]).never_says(&["sesame"]);
    project.gpukiln("env").ok().never_says(&["sesame"]);
    assert_eq!(
        server.evict(|it| is_small_and_has(it, b"sesame") || is_small_and_has(it, b"user's own")),
        0
    );
}

#[test]
fn a_wrong_setting_is_refused_by_name() {
    for (end, value, complaint) in [
        ("", "https://sesame.invalid", "is not a grpc:// or grpcs:// address"),
        ("", "farm:8980", "is not a grpc:// or grpcs:// address"),
        ("", "grpc://me:sesame@127.0.0.1:1", "takes no user"),
        ("_HEADERS", "a=b,sesame", "item 2 is not NAME=VALUE"),
        ("_HEADERS", "open sesame=1", "a name that no header can have"),
        ("_PLATFORM", "linux", "item 1 is not NAME=VALUE"),
        ("_TOKEN", "open\nsesame", "has a line break"),
        ("_TIMEOUT", "soon", "not a number of seconds"),
        ("_CA", "absent.pem", "cannot read"),
        ("_CA", "main.c", "has no PEM certificate"),
        ("_KEY", "main.c", "not a certificate and its key"),
    ] {
        let name = format!("{EXECUTOR}{end}");
        let project = Project::new(THREE_FILES)
            .with_env(EXECUTOR, "grpcs://127.0.0.1:1")
            .with_env(&name, value);
        project.gpukiln("build").exits(2).says(&[&name, complaint]).never_says(&["sesame"]);
    }
    let plain = three_files(1).with_env("GPUKILN_REMOTE_EXECUTOR_CA", "main.c");
    plain.gpukiln("build").exits(2).says(&["does not use TLS"]);
    three_files(1).gpukiln("build --remote-jobs 0").exits(2).says(&["--remote-jobs"]);
}
