//! Every scenario, with the vendor's own Python SDK for each format.

mod driver;
mod faults;
mod replies;

use rehearsal::fakemodel::Api;

// Python takes seconds to load an SDK, so one process goes through several scenarios.
macro_rules! formats {
    ($($name:ident: $api:ident;)+) => {$(
        mod $name {
            use super::*;

            #[test]
            fn reads_replies() {
                let sdk = &mut driver::Sdk::start(Api::$api);
                replies::reads_text_thinking_and_tool_calls(sdk);
                replies::reads_stop_reasons(sdk);
                replies::reads_awkward_text(sdk);
                replies::reads_custom_tool_calls(sdk);
                replies::counts_tokens_and_lists_models(sdk);
                faults::raises_for_a_refusal_and_earns_no_other(sdk);
            }

            #[test]
            fn raises_the_right_error_for_each_fault() {
                let sdk = &mut driver::Sdk::start(Api::$api);
                faults::raises_for_each_status(sdk);
                faults::raises_for_each_spoiled_reply(sdk);
                faults::retries_until_the_fault_is_over(sdk);
                faults::does_not_retry_a_request_without_a_reply(sdk);
            }
        }
    )+};
}

formats! {
    anthropic: Anthropic;
    openai_responses: Responses;
    openai_chat: Chat;
    google_genai: Gemini;
}
