//! Skills, commands, subagents and context files.

use rehearsal_wire::manifest::{Field, Read};

use crate::base::plugin::{
    Dialect, DocumentKind, Effect, Folder, Loaded, Part, Shape, Syntax, is_lower_case, members,
    one_or_more, only, scalar, shaped, stem, words,
};

const SUBAGENT_KEYS: &str =
    "kind name description display_name tools mcp_servers model temperature max_turns timeout_mins";
const SUBAGENT: [(&str, Shape); 5] = [
    ("kind", Shape::OneOf(&["local"])),
    ("display_name model", Shape::Text),
    ("mcp_servers", Shape::Object),
    ("temperature", Shape::Number),
    ("max_turns timeout_mins", Shape::Count),
];
const TOOLS: &str = "* activate_skill ask_user complete_task enter_plan_mode exit_plan_mode \
    get_internal_docs glob google_web_search grep_search invoke_agent list_directory \
    list_mcp_resources read_file read_many_files read_mcp_resource replace run_shell_command \
    search_file_content update_topic web_fetch write_file write_todos";

pub(super) fn read(folder: &mut Folder<'_>) {
    for file in ["skills/SKILL.md".into()]
        .into_iter()
        .chain(folder.skill_files("skills"))
    {
        folder.skill(&file, Dialect::BY_LINES, skill);
    }
    folder.stray_skills("skills", false);
    for file in folder.files_under("commands", ".toml") {
        command(folder, &file);
    }
    folder.unused(
        Effect::Unread,
        "commands",
        ".md",
        ": Gemini CLI takes commands in TOML",
    );
    for file in folder.files_in("agents", ".md") {
        if stem(&file).starts_with('_') {
            // That is how one is switched off.
            folder.plugin.used.insert(folder.shown(&file));
        } else {
            folder.document(DocumentKind::Subagent, &file, "", Dialect::STRICT, subagent);
        }
    }
    folder.unused(
        Effect::Unread,
        "agents",
        ".md",
        ": only the files directly in agents are",
    );
}

/// Where YAML does not give it two strings, it looks for the two lines.
fn skill(top: &Field<'_>, _: &str) -> Read<Loaded> {
    let [name, description] = ["name", "description"].map(|key| {
        let found = members(top)
            .into_iter()
            .find(|it| it.0.eq_ignore_ascii_case(key));
        found.map_or(top.get(key), |it| it.1)
    });
    if !description.is_given() {
        return description.must_be("some text");
    }
    Ok(Loaded::listed(
        scalar(&name)?.replace(|c| r#":\/<>*?"|"#.contains(c), "-"),
    ))
}

fn command(folder: &mut Folder<'_>, file: &str) {
    let Some(source) = folder.object(Part::Documents, Effect::Unread, file, Syntax::Toml) else {
        return;
    };
    let (top, mut notes) = (source.top(), folder.notes(Part::Documents, &source));
    let prompt = shaped(&top, &[("description", Shape::Text)]).and(top.get("prompt").string());
    let Some(prompt) = notes.keep(Effect::Unread, prompt) else {
        return;
    };
    if prompt.contains("$ARGUMENTS") && !prompt.contains("{{args}}") {
        notes.add(
            Effect::Advice,
            &top.get("prompt"),
            "has $ARGUMENTS, but only {{args}} is replaced",
        );
    }
    let path = &file["commands/".len()..file.len() - ".toml".len()];
    let name = path.replace(
        |c: char| !c.is_ascii_alphanumeric() && !"/_-.".contains(c),
        "_",
    );
    folder
        .loads(DocumentKind::Command, &name.replace('/', ":"), &source)
        .is_hidden = true;
}

fn subagent(top: &Field<'_>, _: &str) -> Read<Loaded> {
    // A list has remote ones, which load only if their servers answer.
    let first = one_or_more(top).into_iter().next().unwrap_or(top.clone());
    let wanted = "made of lower-case letters, digits, `-` and `_`";
    let name = first
        .get("name")
        .string_that(wanted, |it| is_lower_case(it, "-_"))?;
    if ["agent_card_url", "agent_card_json"]
        .iter()
        .any(|key| first.get(key).is_given())
    {
        return Ok(Loaded {
            name,
            is_hidden: true,
        });
    }
    shaped(&only(top, SUBAGENT_KEYS)?, &SUBAGENT)?;
    words(&top.get("description"))?;
    let is_a_tool = |name: &str| {
        let is_of_a_kind = ["mcp_", "discovered_tool_", "tracker_"]
            .iter()
            .any(|it| name.starts_with(it));
        is_of_a_kind || TOOLS.split_whitespace().any(|it| it == name)
    };
    top.get("tools")
        .each(|it| it.string_that("the name of one of Gemini CLI's tools", is_a_tool))?;
    Ok(Loaded::listed(name))
}
