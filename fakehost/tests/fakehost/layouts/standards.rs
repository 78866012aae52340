use super::*;

const SCHEMAS: &str = r#""$schema": "https://agent-plugins.org/schemas/1.0.0"#;

pub(super) fn manifest(more: &str) -> String {
    format!(
        r#"{{{SCHEMAS}/plugin.schema.json", "name": "a", "version": "1", "description": "A"{more}}}"#
    )
}

fn servers(server: &str) -> String {
    format!(r#"{{{SCHEMAS}/mcp.schema.json", "mcpServers": {{"a": {server}}}}}"#)
}

mod plugin {
    use super::*;
    use crate::tripping::trips;

    fn with(path: &str, text: &str) -> Report {
        checked(&[("plugin.json", &manifest("")), (path, text)])
    }

    trips! { "agent-plugins";
        marked_manifest: "agent-plugins.manifest", "byte order mark" => with("plugin.json", &marked(&manifest("")));
        capital_name: "agent-plugins.manifest", "name must be at most 64" => with("plugin.json", &manifest("").replace(r#""a""#, r#""A""#));
        unknown_field: "agent-plugins.metadata", "skills is unknown" => with("plugin.json", &manifest(r#", "skills": "a""#));
        dotted_servers: "agent-plugins.layout", "it belongs in mcp.json" => with(".mcp.json", "{}");
        bare_skill: "agent-plugins.skills", "has no front matter" => with(SKILL, "Text.");
        no_schema: "agent-plugins.servers", "$schema is missing" => with("mcp.json", r#"{"mcpServers": {}}"#);
        climbing_command: "agent-plugins.servers", "a bare name, or a path" => with("mcp.json", &servers(r#"{"type": "stdio", "command": "./../a"}"#));
    }

    #[test]
    fn a_server_starts_in_the_plugin_for_each_agent_that_loads_it() {
        let servers = servers(r#"{"type": "stdio", "command": "./s", "args": ["${PLUGIN_ROOT}"]}"#);
        for (more, extra) in [
            ("", "a"),
            (r#", "extensions": {"com.openai": {}}"#, "a"),
            ("", "com.github.copilot/a"),
        ] {
            let script = ("s", "#!/bin/sh\nexec SERVER \"$@\"");
            let (launch, root) = launched(&[
                ("plugin.json", &manifest(more)),
                ("mcp.json", &servers),
                script,
                (extra, ""),
            ]);
            assert_eq!(launch.args(), [&*root]);
            assert_eq!(launch.dir.to_str(), Some(&*root));
        }
    }
}

mod skills {
    use super::*;
    use crate::tripping::trips;

    trips! { "agent-skills";
        miscased_file: "agent-skills.layout", "name it SKILL.md" => checked(&[("a/SKILL.md", TEXT), ("b/skill.md", TEXT)]);
        nameless: "agent-skills.skills", "name is missing" => checked(&[("SKILL.md", "---\ndescription: A\n---\n")]);
    }

    #[test]
    fn what_only_some_agents_refuse_is_a_warning() {
        let with = |text: &str| checked(&[("a/SKILL.md", text)]);
        assert_clean(&with(&TEXT.replace('\n', "\r\n")));
        for (text, evidence) in [
            (marked(TEXT), "byte order mark"),
            (TEXT.replace(": A", ": a: b"), "is not YAML"),
            (TEXT.replace(": a", ": b"), "its folder's name"),
            (TEXT.replace(": a", ": A"), "lower case"),
            (TEXT.replace('A', &"A".repeat(1025)), "the limit is 1024"),
        ] {
            assert_warns(&with(&text), "agent-skills.skills", evidence);
        }
    }
}
