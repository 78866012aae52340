use rehearsal_wire::yaml::{self, Error, Limits, Node, Value};

const LIMITS: Limits = Limits {
    bytes: 1 << 20,
    depth: 128,
};

fn parse(source: &str) -> Result<Node, Error> {
    yaml::parse(source, LIMITS)
}

fn value_of(text: &str) -> Node {
    parse(&format!("key: {text}"))
        .unwrap()
        .get("key")
        .unwrap()
        .clone()
}

fn problem(source: &str) -> String {
    parse(source).unwrap_err().to_string()
}

#[test]
fn only_bare_or_tagged_scalars_have_a_type() {
    for (text, number) in [
        ("7", 7),
        ("-0x1F", -31),
        ("1_000", 1000),
        ("017", 15),
        ("0", 0),
        ("!!int '3'", 3),
    ] {
        assert_eq!(value_of(text).as_i64(), Some(number), "{text}");
    }
    for text in [
        "'7'",
        "!!str 7",
        "0x-1",
        "0x",
        "1.5",
        "_1",
        "9223372036854775808",
    ] {
        assert_eq!(value_of(text).as_i64(), None, "{text}");
    }
    assert_eq!(
        ["yes", "False", "'true'"].map(|text| value_of(text).as_bool()),
        [Some(true), Some(false), None]
    );
    assert_eq!(
        ["", "~", "null", "'null'"].map(|text| value_of(text).is_null()),
        [true, true, true, false]
    );
    assert!(parse("# only a comment\n").unwrap().is_null());
}

#[test]
fn own_keys_win_over_merged_ones() {
    let root = parse("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {<<: [*a, *b], x: 3}").unwrap();
    let merged = ["x", "y", "z"].map(|key| root.get("c").unwrap().get(key).unwrap().as_i64());
    assert_eq!(merged, [Some(3), Some(1), Some(2)]);
}

#[test]
fn spans_are_byte_offsets_past_a_byte_order_mark_and_wide_characters() {
    let source = "\u{feff}é: € # ü\r\nlist: [a, 'b c']\r\n";
    let root = parse(source).unwrap();
    assert_eq!(&source[root.get("é").unwrap().span.clone()], "€");
    assert_eq!(
        &source[root.get("list").unwrap().span.clone()],
        "[a, 'b c']"
    );
}

#[test]
fn a_fault_names_its_place() {
    assert_eq!(
        problem("a: 1\nb: 2\na: 3"),
        "line 3, column 1: the key \"a\" appears twice"
    );
    assert_eq!(
        problem("a: &a [*a]"),
        "line 1, column 8: an alias refers to a node that contains it"
    );
}

#[test]
fn depth_is_limited_with_and_without_aliases() {
    let nested =
        |depth: usize, inner: &str| format!("{}{inner}{}", "[".repeat(depth), "]".repeat(depth));
    let too_deep = "deeper than the limit of 128; REHEARSAL_NESTING raises it";
    assert!(parse(&nested(128, "x")).is_ok());
    for depth in [129, 256, 100_000] {
        let problem = problem(&nested(depth, "x"));
        assert!(problem.ends_with(too_deep), "{depth}: {problem}");
    }
    let aliased = |depth| format!("- &a {}\n- {}", nested(64, "x"), nested(depth, "*a"));
    assert!(parse(&aliased(63)).is_ok());
    assert!(problem(&aliased(64)).ends_with(too_deep));
}

#[test]
fn size_is_limited_with_and_without_aliases() {
    let limit = "the limit of 1048576 bytes; REHEARSAL_FILE_MIB raises it";
    let padded = |length: usize| format!("a\n---\n{}", " ".repeat(length - 6));
    assert!(parse(&padded(LIMITS.bytes)).is_ok());
    assert!(problem(&padded(LIMITS.bytes + 1)).ends_with(&format!("longer than {limit}")));
    let doubling: String = (1..60)
        .map(|n| format!("- &a{n} [*a{0}, *a{0}]\n", n - 1))
        .collect();
    assert!(problem(&format!("- &a0 x\n{doubling}")).ends_with(&format!("expand past {limit}")));
}

#[test]
fn any_text_gives_an_error_or_spans_inside_it() {
    fn check(source: &str, node: &Node) {
        assert!(
            source.get(node.span.clone()).is_some(),
            "{:?} in {source:?}",
            node.span
        );
        match &node.value {
            Value::Scalar { .. } => {}
            Value::Sequence(items) => items.iter().for_each(|item| check(source, item)),
            Value::Mapping(entries) => entries.iter().for_each(|(_, value)| check(source, value)),
        }
    }
    let pieces = [
        "a", "é", ": ", "- ", "\n", "\r\n", "  ", "[", "]", "{", "}", ", ", "&x ", "*x", "'", "|",
        " #€", "? ",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    let mut accepted = 0;
    for _ in 0..4_000 {
        let source: String = (0..random.usize(..10))
            .map(|_| random.choice(pieces).unwrap())
            .collect();
        if let Ok(root) = parse(&source) {
            check(&source, &root);
            accepted += 1;
        }
    }
    assert!(accepted > 400, "only {accepted} inputs were YAML");
}
