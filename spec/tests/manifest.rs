//! Reading a manifest: its mistakes, and files as people save them.
#![cfg(test)]

use a2a_spec::Manifest;

const HEAD: &str = "apiVersion: a2a-operator.dev/v1alpha1\nkind: A2AAgent\nmetadata: {name: research}\n";
const SPEC: &str = "spec:\n  agent: {image: example.com/research:1}\n  auth: [{apiKey: {secretName: keys}}]\n";

/// A valid manifest, followed by more lines of its spec.
fn with(lines: &str) -> String {
    format!("{HEAD}{SPEC}{lines}\n")
}

fn parse(file: impl AsRef<[u8]>) -> Manifest {
    Manifest::parse(file.as_ref()).unwrap()
}

fn refusal(file: impl AsRef<[u8]>) -> String {
    Manifest::parse(file.as_ref()).unwrap_err().to_string()
}

#[track_caller]
fn assert_paths(file: &str, expected: &[&str]) {
    let problems = Manifest::parse(file.as_bytes()).unwrap_err();
    let mut paths: Vec<_> = problems.0.iter().map(|problem| problem.path.as_str()).collect();
    paths.sort_unstable();
    assert_eq!(paths, expected, "{problems}");
}

#[test]
fn all_mistakes_are_reported_at_once_under_their_paths() {
    let spec = "spec:
  replicas: 2
  drainTimeout: soon
  agent: {port: eighty}
  auth:
    - none: {}
    - oidc: {issuer: 'http://id.example.com', audiences: [research]}
    - jwtEcdsa: {algorithm: ES512, issuer: corp, audiences: [a], subjects: ['*'], secretName: ../keys}
    - {basic: {secretName: users}, localDev: {}}
  plainHttp: always
  publicOrigin: https://example.com/agents
  trustedProxies: [10.0.0.0/8, proxy]
  limits: {maxConnections: 0}";
    assert_paths(
        &format!("{HEAD}{spec}"),
        &[
            "spec.agent.image",
            "spec.agent.port",
            "spec.auth[0]",
            "spec.auth[1].oidc.issuer",
            "spec.auth[1].oidc.subjects",
            "spec.auth[2].jwtEcdsa.algorithm",
            "spec.auth[2].jwtEcdsa.secretName",
            "spec.auth[3]",
            "spec.drainTimeout",
            "spec.limits.maxConnections",
            "spec.plainHttp",
            "spec.publicOrigin",
            "spec.replicas",
            "spec.trustedProxies[1]",
        ],
    );
}

#[test]
fn an_unknown_field_is_named_at_any_depth() {
    let spec = "spec:
  agent: {image: a, env: [{name: A, valeu: b}]}
  auth: [{jwtHmac: {issuer: a, audiences: [a], subjects: [a], secretName: a, claim: {role: [admin]}}}, {none: {x: 1}}]
  plainHTTP: allow
route: /a2a";
    let paths =
        ["route", "spec.agent.env[0].valeu", "spec.auth[0].jwtHmac.claim", "spec.auth[1].none.x", "spec.plainHTTP"];
    assert_paths(&format!("{HEAD}{spec}"), &paths);
}

#[test]
fn a_wrong_type_in_a_list_keeps_the_later_indexes_and_blames_nothing_else() {
    let spec = "spec:
  agent: {image: a, args: [--port, 8000, {a: b}]}
  auth: [none, {oidc: {issuer: 'https://a.example', audiences: [a, 7], subjects: a}}, {basic: users}]
  allowedHosts: [[a], b, 'c:80']
  podTemplate: {spec: {securityContext: {supplementalGroups: [staff, 5, wheel]}}}";
    assert_paths(
        &format!("{HEAD}{spec}"),
        &[
            "spec.agent.args[1]",
            "spec.agent.args[2]",
            "spec.allowedHosts[0]",
            "spec.allowedHosts[2]",
            "spec.auth[0]",
            "spec.auth[1].oidc.audiences[1]",
            "spec.auth[1].oidc.subjects",
            "spec.auth[2].basic",
            "spec.podTemplate.spec.securityContext.supplementalGroups[0]",
            "spec.podTemplate.spec.securityContext.supplementalGroups[2]",
        ],
    );
}

#[test]
fn a_misspelt_protocol_does_not_get_its_fields_blamed() {
    let file = with("").replace("research:1", "research:1, protocol: OPENAI, systemPrompt: Be brief");
    assert_paths(&file, &["spec.agent.protocol"]);
}

#[test]
fn a_field_that_cannot_be_read_does_not_get_those_that_depend_on_it_blamed() {
    assert_paths(&with("  replicas: 2\n  storage: {postgres: db}"), &["spec.storage.postgres"]);
    assert_paths(&with("  plainHttp: Allow\n  expose: {host: a.test, ingress: {}}"), &["spec.plainHttp"]);
}

#[test]
fn leaving_auth_out_or_empty_opens_nothing() {
    for auth in ["", "auth:", "auth: []", "auth: [{}]", "auth: [{none: }]", "auth: [~]"] {
        assert!(refusal(format!("{HEAD}spec:\n  agent: {{image: a}}\n  {auth}")).starts_with("spec.auth"), "{auth}");
    }
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let clean = with("  card:\n    description: |\n      Café\n      au lait");
    let utf16 =
        |bytes: fn(u16) -> [u8; 2]| format!("\u{feff}{clean}").encode_utf16().flat_map(bytes).collect::<Vec<_>>();
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: keys}\nstringData: {alice: key}\n";
    let indented: String = clean.lines().map(|line| format!("    {line}\n")).collect();
    let json = serde_json::json!({
        "apiVersion": a2a_spec::API_VERSION,
        "kind": "A2AAgent",
        "metadata": {"name": "research", "creationTimestamp": null},
        "spec": parse(&clean).spec,
        "status": {"conditions": []},
    });
    let saved: [(&str, Vec<u8>); 9] = [
        ("CRLF", clean.replace('\n', "\r\n").into()),
        ("BOM", format!("\u{feff}{clean}").into()),
        ("UTF-16 LE", utf16(u16::to_le_bytes)),
        ("UTF-16 BE", utf16(u16::to_be_bytes)),
        ("comments and markers", format!("# Research\n---\n{clean}...\n").into()),
        ("several documents", format!("---\n{secret}---\n# nothing\n---\n{clean}---\n{secret}---\n").into()),
        ("a List", format!("apiVersion: v1\nkind: List\nitems:\n  -\n{indented}").into()),
        ("fields with no value", format!("{clean}  tls:\n  route:\n").into()),
        ("JSON from the API server", format!("{json:#}").into()),
    ];
    assert_eq!(parse(&clean).spec.card.description.as_deref(), Some("Café\nau lait\n"));
    for (way, file) in saved {
        assert_eq!(Manifest::parse(&file), Ok(parse(&clean)), "{way}");
    }
}

#[test]
fn a_file_needs_exactly_one_agent() {
    assert!(refusal(format!("{}---\n{}", with(""), with(""))).contains("holds 2 objects of kind A2AAgent"));
    assert!(refusal("").contains("holds 0 objects of kind A2AAgent"));
    assert_paths(&with("").replace("v1alpha1", "v1"), &["apiVersion"]);
}

#[test]
fn a_name_that_the_api_server_refuses_is_refused() {
    for name in ["Research", "café", "a/b", "''"] {
        assert_paths(&with("").replace("name: research", &format!("name: {name}")), &["metadata.name"]);
    }
}

#[test]
fn scalars_mean_what_they_mean_to_kubectl() {
    for (words, value) in [(["no", "Off", "N", "FALSE"], false), (["yes", "On", "y", "True"], true)] {
        for word in words {
            assert_eq!(parse(with(&format!("  toolActivity: {word}"))).spec.tool_activity, value, "{word}");
            assert_paths(&with(&format!("  card: {{name: {word}}}")), &["spec.card.name"]);
            assert_eq!(parse(with(&format!("  card: {{name: '{word}'}}"))).spec.card.name.as_deref(), Some(word));
        }
    }
    for (number, value) in [("0440", 288), ("25_000", 25_000), ("0x1F", 31)] {
        assert_eq!(parse(with(&format!("  maxBlockingMs: {number}"))).spec.max_blocking_ms, value);
    }
    assert_paths(&with("  card: {version: 1.10}"), &["spec.card.version"]);
}

#[test]
fn resources_may_be_bare_numbers() {
    let sidecar = |limits| parse(with(&format!("  sidecar: {{resources: {{limits: {limits}}}}}"))).spec.sidecar;
    assert_eq!(sidecar("{cpu: 0.5, memory: 1000000}"), sidecar("{cpu: '0.5', memory: '1000000'}"));
}

#[test]
fn anchors_and_merge_keys_work_and_a_repeated_key_is_refused() {
    let merged = with("  failureText: {<<: {A: &text Sorry}, B: *text}");
    assert_eq!(parse(merged), parse(with("  failureText: {A: Sorry, B: Sorry}")));
    assert!(refusal(with("  auth: [{none: {}}]")).contains("duplicate"));
}

#[test]
fn files_built_to_exhaust_the_reader_are_refused() {
    assert_eq!(refusal(with(&"#".repeat(1024 * 1024))), "manifest: is larger than 1 MiB");
    let levels = (1..12).map(|level| format!("a{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(9)));
    let many_aliases = format!("a0: &a0 x\n{}", levels.collect::<String>());
    let long_aliases = format!("a: &a {}\nb: [{}]", "x".repeat(500_000), "*a,".repeat(10_000));
    let deep = format!("a: {}", "[".repeat(100_000));
    for bomb in [many_aliases, long_aliases, deep] {
        assert!(refusal(with(&bomb)).starts_with("manifest: is not valid YAML"));
    }
    let unknown: String = (0..5_000).map(|number| format!("  a{number}: 1\n")).collect();
    assert_eq!(refusal(with(&unknown)).lines().count(), 200);
}

#[test]
fn a_refusal_quotes_no_secret_and_no_control_character() {
    let broken = format!("kind: Secret\nstringData: {{alice: hunter2, [\n---\n{}", with(""));
    assert!(!refusal(broken).contains("hunter2"));
    assert!(refusal(with("  \"a\\e[2J\\nb\": 1")).starts_with("spec.a\\u{1b}[2J\\nb: is not a known field"));
}

#[test]
fn the_agents_paths_may_be_any_legal_ones_and_an_approval_needs_two_different_values() {
    let file = |fields: &str| format!("{HEAD}spec:\n  auth: [{{none: {{}}}}]\n  agent: {{image: a, {fields}}}\n");
    let good =
        "protocol: a2a, path: '/v1/a%20b/message:send?v=1', approvals: [{text: '*', approve: {ok: 1}, deny: false}]";
    assert_eq!(parse(file(good)).spec.agent.approvals.len(), 1);
    let paths = ["spec.agent.cardPath", "spec.agent.healthPath", "spec.agent.path"];
    assert_paths(&file("path: '/a b', healthPath: '/100%', cardPath: /card"), &paths);
    let rules = "approvals: [{tool: a, approve: 1}, {tool: a, approve: 1, deny: 1}, {approve: 1, deny: 0}]";
    assert_paths(
        &file(rules),
        &["spec.agent.approvals[0].deny", "spec.agent.approvals[1].deny", "spec.agent.approvals[2]"],
    );
}
