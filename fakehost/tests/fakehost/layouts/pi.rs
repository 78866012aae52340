use super::*;
use crate::tripping::trips;

const MANIFEST: &str = "package.json";
const EXTENSION: &str = "export default () => {}";

fn with(path: &str, text: &str) -> Report {
    let manifest = r#"{"pi": {"skills": ["skills"], "prompts": ["prompts"]}}"#;
    checked(&[
        (MANIFEST, manifest),
        (SKILL, TEXT),
        ("prompts/a.md", ""),
        (path, text),
    ])
}

trips! { "pi";
    broken_manifest: "pi.manifest", "is not valid JSON" => with(MANIFEST, r#"{"pi": {,}}"#);
    missing_path: "pi.manifest", "pi.extensions[0] names a.ts, which does not exist" => with(MANIFEST, r#"{"pi": {"extensions": ["./a.ts"]}}"#);
    unnamed_extension: "pi.layout", "has no `extensions`" => with("extensions/a.js", EXTENSION);
    broken_prompt: "pi.skills", "is not YAML" => with("prompts/a.md", "---\nhint: [a] [b]\n---\n");
    helper: "pi.modules", "has no default export" => checked(&[("extensions/a.js", "export const a = 1")]);
    broken_module: "pi.modules", "index.js:2: it does not load" => checked(&[(".pi/extensions/a/index.js", "export default {\n]")]);
}

#[test]
fn what_it_forgives_passes() {
    assert_clean(&with(
        SKILL,
        "---\r\nname: Any Name\r\ndescription: A\r\n---\r\n",
    ));
    assert_clean(&with(SKILL, &marked(TEXT)));
    assert_clean(&with(MANIFEST, &marked(r#"{"pi": {}}"#)));
    assert_clean(&with("skills/README.md", "About these."));
    assert_clean(&checked(&[
        ("extensions/index.js", EXTENSION),
        ("extensions/helper.js", ""),
    ]));
}

#[test]
fn patterns_choose_its_documents() {
    let manifest = r#"{"pi": {"skills": ["./s/*", "!c*", "+s/cc"], "prompts": ["p/**/?.md"]}}"#;
    let text = "---\ndescription: A\n---\n";
    let mut files = vec![(MANIFEST, manifest), ("p/d/e.md", ""), ("p/ff.md", "")];
    files.extend(["s/b/SKILL.md", "s/c/SKILL.md", "s/cc/SKILL.md"].map(|it| (it, text)));
    assert_eq!(
        documents(Layout::Pi, &files),
        ["Skill b", "Skill cc", "(Command e)"]
    );
}
