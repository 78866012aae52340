//! A line's syntax tree.

use rable::{Node, NodeKind};

/// The parser recurses for each level of a line, and reads a substitution again at each.
const DEEPEST: i32 = 32;
const STACK_BYTES: usize = 64 << 20;

/// The commands of `line`, or why bash would refuse it. `None` if the parser cannot tell.
pub(crate) fn parse(line: &str) -> Option<Result<Vec<Node>, String>> {
    let mut depth = 0;
    for c in line.chars() {
        depth = (depth + i32::from(c == '(') - i32::from(c == ')')).max(0);
        (depth <= DEEPEST).then_some(())?;
    }
    let parsed = std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
        let parsing = thread.spawn_scoped(scope, || {
            // A line may turn on the longer patterns for itself.
            match rable::parse(line, false).or_else(|_| rable::parse(line, true)) {
                Ok(nodes) => is_shallow(&nodes).then_some(Ok(nodes)),
                Err(error) if error.message().contains("depth") => None,
                Err(error) => Some(Err(error.message().to_owned())),
            }
        });
        parsing.ok()?.join().ok()
    });
    parsed.flatten()
}

/// Whether a caller can follow it on a stack of the usual size.
fn is_shallow(nodes: &[Node]) -> bool {
    let mut level = Vec::from_iter(nodes);
    for _ in 0..4 * DEEPEST {
        level = level.into_iter().flat_map(children).collect();
    }
    level.is_empty()
}

/// The commands right inside a compound one, or the operands of a test, in their order.
pub(crate) fn children(node: &Node) -> Vec<&Node> {
    match &node.kind {
        NodeKind::Pipeline { commands, .. } => commands.iter().collect(),
        NodeKind::List { items } => items.iter().map(|it| &it.command).collect(),
        NodeKind::If {
            condition,
            then_body,
            else_body,
            ..
        } => {
            let always = [&**condition, then_body].into_iter();
            always.chain(else_body.as_deref()).collect()
        }
        NodeKind::Case { patterns, .. } => patterns.iter().flat_map(|it| &it.body).collect(),
        NodeKind::While {
            condition: left,
            body: right,
            ..
        }
        | NodeKind::Until {
            condition: left,
            body: right,
            ..
        }
        | NodeKind::BinaryTest { left, right, .. }
        | NodeKind::CondAnd { left, right }
        | NodeKind::CondOr { left, right } => vec![left, right],
        NodeKind::For { body, .. }
        | NodeKind::ForArith { body, .. }
        | NodeKind::Select { body, .. }
        | NodeKind::Function { body, .. }
        | NodeKind::Subshell { body, .. }
        | NodeKind::BraceGroup { body, .. }
        | NodeKind::Coproc { command: body, .. }
        | NodeKind::Negation { pipeline: body }
        | NodeKind::Time { pipeline: body, .. }
        | NodeKind::UnaryTest { operand: body, .. }
        | NodeKind::CondNot { operand: body }
        | NodeKind::CondParen { inner: body } => vec![body],
        _ => Vec::new(),
    }
}

pub(crate) fn redirects(node: &Node) -> &[Node] {
    match &node.kind {
        NodeKind::Command { redirects, .. }
        | NodeKind::If { redirects, .. }
        | NodeKind::While { redirects, .. }
        | NodeKind::Until { redirects, .. }
        | NodeKind::For { redirects, .. }
        | NodeKind::ForArith { redirects, .. }
        | NodeKind::Select { redirects, .. }
        | NodeKind::Case { redirects, .. }
        | NodeKind::Subshell { redirects, .. }
        | NodeKind::BraceGroup { redirects, .. }
        | NodeKind::ConditionalExpr { redirects, .. } => redirects,
        _ => &[],
    }
}
