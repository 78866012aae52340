//! The rules' names, and whether each is certain.

use super::Rule;

macro_rules! rules {
    ($($module:ident $vendor:literal { $($name:ident $id:literal $is_certain:literal,)* })*) => {
        $(#[doc = concat!($vendor, "'s.")]
        pub mod $module {$(
            #[doc = concat!("`", $id, "`.")]
            pub const $name: &super::Rule = &super::Rule {
                id: concat!(stringify!($module), ".", $id),
                vendor: $vendor,
                is_certain: $is_certain,
            };
        )*})*

        /// Every rule.
        pub const ALL: &[&Rule] = &[$($($module::$name,)*)*];
    };
}

rules! {
    anthropic "Anthropic" {
        TOOL_NAME "tool_name" true,
        TOOL_REFERENCE "tool_reference" false,
        UNIQUE_NAMES "unique_names" false,
        SCHEMA_TYPE "schema_type" true,
        SCHEMA_ROOT "schema_root" true,
        PROPERTY_NAMES "property_names" true,
        VALID_SCHEMA "valid_schema" true,
        STRICT "strict" true,
        TOOL_RESULTS "tool_results" true,
        EMPTY_TEXT "empty_text" false,
        UNKNOWN_MEMBER "unknown_member" false,
        CACHE_MARKS "cache_marks" true,
        IMAGE_TYPE "image_type" true,
        IMAGE_SIZE "image_size" true,
        THINKING "thinking" true,
        PREFILL "prefill" true,
        WINDOW "window" true,
        BODY_SIZE "body_size" true,
    }
    openai "OpenAI" {
        TOOL_NAME "tool_name" true,
        NAME_LENGTH "name_length" true,
        TOOL_COUNT "tool_count" false,
        SCHEMA_ROOT "schema_root" true,
        RESPONSES_ROOT "responses_root" false,
        ARRAY_ITEMS "array_items" true,
        ROOT_PROPERTIES "root_properties" false,
        VALID_SCHEMA "valid_schema" false,
        STRICT_REQUIRED "strict_required" true,
        STRICT_KEYWORDS "strict_keywords" false,
        TOOL_RESULTS "tool_results" true,
        WINDOW "window" true,
    }
    gemini "Gemini" {
        TOOL_NAME "tool_name" true,
        TOOL_COUNT "tool_count" true,
        SCHEMA_MEMBERS "schema_members" true,
        ONE_TYPE "one_type" true,
        ARRAY_ITEMS "array_items" false,
        REQUIRED "required" false,
        TOOL_RESULTS "tool_results" true,
        THOUGHT_SIGNATURE "thought_signature" true,
        EMPTY_PART "empty_part" false,
        MEDIA_TYPE "media_type" true,
    }
}
