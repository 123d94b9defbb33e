//! `palisade init` and `palisade completions`.

use serde_json::{Value, json};

use super::{agents, assert_has, assert_lacks};
use crate::world::{SECRET, World};

#[test]
fn starter_rules_suit_the_project_and_a_second_run_changes_nothing() {
    let world = World::new(&[("web/yarn.lock", ""), ("secrets/a", SECRET), ("tls.pem", SECRET)]);
    assert_has(&world.stdout(0, &["init"]), &["Added to AGENTS.md", "yarn.lock", "secrets/"]);
    assert_lacks(&world.read("AGENTS.md"), &["Cargo.lock"]);
    let after_one = world.disk();
    assert_has(&world.stdout(0, &["init"]), &["already"]);
    assert!(world.disk() == after_one);
    let client = world.serve(&["--full-access"]);
    for path in ["secrets/a", "tls.pem", "web/yarn.lock"] {
        assert_has(&client.refused("write_file", json!({"path": path, "content": ""})), &["AGENTS.md:"]);
    }
}

#[test]
fn what_agents_md_holds_is_kept() {
    for (head, rest) in [
        ("", "# Notes\n\nBe kind.\n"),
        ("", "No final newline"),
        ("", "---\n\nA rule above, and one below.\n\n---\n"),
        ("---\n", "description: Ours # really\ntags: [a]\n---\nProse\n"),
        ("\n---\n", "ignore: [dist]\n---"),
        ("\u{feff}", "# Notes\r\nBe kind.\r\n"),
        ("\u{feff}---\r\n", "title: a\r\n---\r\nProse\r\n"),
    ] {
        let world = World::new(&[("AGENTS.md", &format!("{head}{rest}")), ("Cargo.lock", "")]);
        world.stdout(0, &["init"]);
        let text = world.read("AGENTS.md");
        assert!(text.starts_with(head) && text.ends_with(rest), "{text:?}");
        assert_eq!(text.matches("\r\n").count(), if rest.contains('\r') { text.matches('\n').count() } else { 0 });
        let map = world.stdout(0, &["policy", "map", "--allow-edit"]);
        assert_has(&map, &["read_only /Cargo.lock"]);
    }
}

#[test]
fn a_list_that_is_there_is_extended_and_its_exceptions_still_hold() {
    for list in ["forbidden: [vault, \"!open.key\"] # ours", "forbidden:\n# ours\n- vault\n- \"!open.key\""] {
        let world =
            World::new(&[("AGENTS.md", &agents(list)), ("a.key", SECRET), ("open.key", "open"), ("vault", SECRET)]);
        world.stdout(0, &["init"]);
        assert_has(&world.read("AGENTS.md"), &["# ours"]);
        assert_eq!(["a.key", "vault", "open.key"].map(|path| world.run(&["explain", "read", path]).status), [1, 1, 0]);
    }
}

#[test]
#[cfg_attr(not(has_git), ignore = "git cannot be run here")]
fn credentials_are_found_by_name_and_by_content_and_never_printed() {
    let key = format!("-----BEGIN EC PRIVATE KEY-----\n{}\n{SECRET}", "A".repeat(64));
    let secret = format!("apiVersion: v1\r\nkind: Secret\r\nstringData:\r\n  password: {SECRET}\r\n");
    let (token, account) = (format!("//r.invalid/:_authToken={SECRET}"), json!({"private_key": key}).to_string());
    let secrets = [
        ("k8s/[id] db.yml", &*secret),
        ("web/.npmrc", &token),
        ("ignored/account.json", &account),
        ("deploy/id", &key),
        ("test/a.key.insecure", &key),
        ("certs/a.pem", &key),
        ("prod.tfvars", SECRET),
        ("android/up.jks", SECRET),
        ("prod.env", SECRET),
    ];
    let open = [
        (".gitignore", "ignored/\nnode_modules/\n"),
        ("k8s/role.yml", "kind: Role\nrules:\n  - resources:\n      kind: Secret\ndata:\n  a: b\n"),
        ("chart/secret.yaml", "kind: Secret\ndata:\n  password: {{ .Values.password }}\n"),
        (".npmrc", "//r.invalid/:_authToken=${TOKEN}\n"),
        ("certs/ca.pem", "-----BEGIN CERTIFICATE-----"),
        ("ca.pem", "-----BEGIN CERTIFICATE-----"),
        ("src/secrets/store.go", "package secrets"),
        ("example.env", "A="),
        ("node_modules/x/test.pem", &key),
    ];
    let world = World::new(&[&secrets[..], &open].concat());
    world.init_repository(".");
    world.git(&["add", "prod.env"]);
    let report = world.stdout(0, &["init"]);
    assert_has(&report, &["will not start: prod.env."]);
    assert_lacks(&[report, world.read("AGENTS.md"), world.read(".palisade/tests.yaml")].concat(), &[SECRET]);
    let is_closed = |(path, _): &&(&str, &str)| world.run(&["explain", "--tool", "exec", "read", path]).status == 1;
    assert_eq!(
        secrets.iter().filter(|it| !is_closed(it)).chain(open.iter().filter(is_closed)).collect::<Vec<_>>(),
        [&("", ""); 0]
    );
}

#[test]
fn what_runs_unasked_needs_approval_and_dependencies_are_read_on_request() {
    let asked = [".github/workflows/ci.yml", ".husky/pre-commit", "android/gradlew", "android/gradle/wrapper/a.jar"];
    let world =
        World::new(&[(".gitignore", "node_modules/\n*.log\n"), ("node_modules/x/yarn.lock", ""), ("a.log", "")]);
    asked.iter().for_each(|path| world.write(path, ""));
    world.stdout(0, &["init"]);
    for path in asked {
        assert_has(&world.stdout(1, &["explain", "--allow-edit", "edit", path]), &["unless a person approves"]);
    }
    ["a.log", "node_modules/x/yarn.lock"].iter().for_each(|path| _ = world.stdout(0, &["explain", "read", path]));
    assert_lacks(&world.read("AGENTS.md"), &["yarn.lock"]);
    assert_has(&world.stdout(0, &["policy", "test", "--full-access"]), &["6 passed"]);
    assert_has(&world.stdout(0, &["policy", "check"]), &["0 errors"]);
}

#[test]
fn each_client_gets_the_options_in_a_form_that_holds_on_any_machine() {
    let world = World::new(&[
        (".gitignore", ".claude/\n"),
        (
            ".claude/settings.json",
            r#"{"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"command": "lint"}]}]}}"#,
        ),
        (".mcp.json", r#"{"mcpServers": {"other": {}, "palisade": {"command": "palisade", "env": {"A": "b"}}}}"#),
        (".codex/config.toml", "# ours\r\nmodel = \"a\"\r\n"),
        (".vscode/mcp.json", "\u{feff}{\n  // ours\n  \"servers\": {},\n}"),
        ("my rules/a.cedar", "forbid (principal, action, resource == File::\"a\");"),
    ]);
    let log = world.home.join("audit.jsonl");
    let clients = "claude,codex,gemini,opencode,cursor,vscode";
    let init =
        ["init", "--client", clients, "--full-access", "--policy", "my rules", "--audit-log", log.to_str().unwrap()];
    world.stdout(0, &init);
    let after_one = world.disk();
    world.stdout(0, &init);
    assert!(world.disk() == after_one);
    let read = |name: &str| serde_json::from_str::<Value>(&world.read(name)).unwrap();
    let args = json!(["--full-access", "--policy", "./my rules", "--audit-log", "~/audit.jsonl"]);
    let server = json!({"command": "palisade", "env": {"A": "b"}, "args": args, "alwaysLoad": true});
    assert_eq!(read(".mcp.json"), json!({"mcpServers": {"other": {}, "palisade": server}}));
    let hooks = &read(".claude/settings.json")["hooks"]["PreToolUse"];
    assert_eq!(hooks[0]["hooks"][0]["command"], "lint");
    assert_eq!(hooks[1], read(".codex/hooks.json")["hooks"]["PreToolUse"][0]);
    assert_eq!(
        hooks[1]["hooks"][0]["command"],
        "palisade hook --full-access --policy './my rules' --audit-log '~/audit.jsonl'"
    );
    assert_eq!(read(".gemini/settings.json")["hooks"]["BeforeAgent"][0]["hooks"][0]["timeout"], 30_000);
    assert_eq!(read("opencode.json")["mcp"]["palisade"]["command"][3], "./my rules");
    assert_eq!(read(".cursor/mcp.json")["mcpServers"]["palisade"]["args"][6], "${workspaceFolder}");
    assert_has(&world.read(".codex/config.toml"), &["# ours\r\n", "[mcp_servers.palisade]\r\ncommand = \"palisade\""]);
    assert_has(&world.read(".vscode/mcp.json"), &["\u{feff}{\n  // ours", "${workspaceFolder}/my rules"]);
}

#[test]
fn a_second_run_replaces_the_options_and_nothing_else() {
    let files = |flag: &str| {
        let hook = format!(
            r#"[{{"hooks": [{{"type": "command", "command": "./guard && palisade hook {flag} 2>>log", "timeout": 90, "onFailure": "block"}}]}}]"#
        );
        [
            (".claude/settings.json", format!(r#"{{"hooks": {{"PreToolUse": {hook}, "UserPromptSubmit": {hook}}}}}"#)),
            (
                ".mcp.json",
                format!(
                    r#"{{"mcpServers": {{"palisade": {{"command": "/opt/palisade", "args": ["{flag}"], "alwaysLoad": false}}}}}}"#
                ),
            ),
            (
                ".codex/config.toml",
                format!(
                    "[mcp_servers.palisade]\ncommand = 'npx'\n# why\nargs = [ # pinned\n \"palisade-mcp\", \"{flag}\"] # note\n"
                ),
            ),
        ]
    };
    let world = World::new(&[]);
    files("--allow-create").iter().for_each(|(name, text)| world.write(name, text));
    for flag in ["--allow-create", "--allow-edit"] {
        world.stdout(0, &["init", "--client", "claude,codex", flag]);
        files(flag).iter().for_each(|(name, text)| assert_eq!(&world.read(name), text));
    }
}

#[test]
fn a_comment_on_an_argument_that_stays_is_kept_in_toml() {
    let file = |rest: &str| {
        format!("[mcp_servers.palisade]\ncommand = 'npx'\nargs = [\n  'palisade-mcp', # pinned\n{rest}]\n")
    };
    let world = World::new(&[(".codex/config.toml", &file("  '--readonly',\n"))]);
    let with = |flags: &[&str]| {
        world.stdout(0, &[&["init", "--client", "codex"], flags].concat());
        world.read(".codex/config.toml")
    };
    assert_eq!(with(&["--allow-edit"]), file("  \"--allow-edit\",\n"));
    world.write(".codex/config.toml", file("  '--allow-edit', # enough\n  '--explain',\n"));
    assert_eq!(with(&["--allow-edit"]), file("  '--allow-edit', # enough\n"));
}

#[test]
fn a_run_that_wrote_ignored_files_can_be_undone() {
    let world = World::new(&[(".gitignore", ".vscode/\n.mcp.json\n"), (".mcp.json", "{}")]);
    world.init_repository(".");
    world.stdout(0, &["init", "--client", "vscode,claude"]);
    world.stdout(0, &["undo", "--allow-rule-edits"]);
    assert!(!world.has(".vscode") && !world.has("AGENTS.md"));
    assert_eq!(world.read(".mcp.json"), "{}");
}

#[cfg(unix)]
#[test]
fn two_clients_that_share_a_file_are_refused_with_that_reason() {
    let world = World::new(&[(".mcp.json", "{}"), (".cursor/rules", "")]);
    world.link(".cursor/mcp.json", "../.mcp.json");
    assert_has(&world.complaint(&["init", "--client", "claude,cursor"]), &["the same file as .mcp.json"]);
}

#[test]
fn a_configuration_that_cannot_be_read_stops_everything() {
    for broken in ["{\"mcpServers\": ", "{\"mcpServers\": []}", "[]", r#"{"mcpServers": {"palisade": {"url": "a"}}}"#] {
        let world = World::new(&[(".mcp.json", broken)]);
        let before = world.disk();
        assert_has(&world.complaint(&["init", "--client", "claude"]), &["cannot extend .mcp.json"]);
        assert!(world.disk() == before);
    }
}

#[test]
fn a_broken_agents_md_is_reported_and_left_alone() {
    let rules = agents("readonly: [a]");
    let world = World::new(&[("AGENTS.md", &rules)]);
    assert_has(&world.complaint(&["init"]), &["AGENTS.md:2", "`read_only`"]);
    assert_eq!(world.read("AGENTS.md"), rules);
}

#[cfg(unix)]
#[test]
fn a_linked_agents_md_stays_a_link() {
    let world = World::new(&[("CLAUDE.md", "# Notes\n")]);
    world.link("AGENTS.md", "CLAUDE.md");
    world.stdout(0, &["init"]);
    assert!(world.path("AGENTS.md").is_symlink());
    assert_has(&world.read("CLAUDE.md"), &["forbidden:", "# Notes"]);
}

#[test]
fn the_printed_configuration_starts_a_server_from_anywhere() {
    let world = World::new(&[("my project/a", "text")]);
    let printed = world.stdout(0, &["init", "--dir", "my project"]);
    let mut objects = serde_json::Deserializer::from_str(&printed[printed.find('{').unwrap()..]).into_iter::<Value>();
    let server = objects.next().unwrap().unwrap()["mcpServers"]["palisade"].take();
    let mut command = world.program(server["command"].as_str().unwrap());
    command.args(server["args"].as_array().unwrap().iter().map(|word| word.as_str().unwrap())).current_dir(&world.base);
    assert_eq!(crate::client::Client::start(&world, command).ok("read_file", json!({"path": "a"})), "text");
    assert!(world.has("my project/AGENTS.md") && !world.has("AGENTS.md"));
}

#[test]
fn completions_know_the_commands_and_flags() {
    let world = World::new(&[]);
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        assert_has(&world.stdout(0, &["completions", shell]), &["palisade", "explain", "allow-rule-edits"]);
    }
}

#[test]
fn a_secret_that_is_only_read_only_is_forbidden_too() {
    let world = World::new(&[("AGENTS.md", "---\nread_only: [credentials.json]\n---\n"), ("credentials.json", SECRET)]);
    world.stdout(0, &["init"]);
    world.stdout(1, &["explain", "read", "credentials.json"]);
}
