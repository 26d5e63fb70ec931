//! Rules that are added to a session, and taken back.

use std::sync::Arc;

use shellvet_host::protocol::{AuditEvent, Failure, FailureCode};
use shellvet_policy::Policy;
use shellvet_policy::config::RuleConfig;

use super::Session;

impl Session {
    pub fn add_rules(&self, rules: Vec<RuleConfig>) -> Result<(), Failure> {
        let event = AuditEvent::RulesAdded { count: rules.len(), rules: logged(&rules) };
        self.change_added_rules(event, |added| {
            added.extend(rules);
            Ok(())
        })
    }

    /// The policy's own rules stay.
    pub fn remove_rules(&self, rules: &[RuleConfig]) -> Result<(), Failure> {
        self.change_added_rules(AuditEvent::RulesRemoved { rules: logged(rules) }, |added| {
            if let Some(at) = rules.iter().position(|rule| !added.contains(rule)) {
                let message = format!("rules[{at}] is not one that was added to the session");
                return Err(FailureCode::NotFound.because(message));
            }
            added.retain(|rule| !rules.contains(rule));
            Ok(())
        })
    }

    /// Voids every token, since each was given under the old policy.
    fn change_added_rules(
        &self,
        event: AuditEvent,
        change: impl FnOnce(&mut Vec<RuleConfig>) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let mut current = self.current();
        let mut config = current.policy.config().clone();
        let mut added = config.rules.split_off(config.rules.len() - current.added_rules);
        change(&mut added)?;
        let count = added.len();
        config.rules.append(&mut added);
        let policy = Policy::new(config).map_err(|error| FailureCode::BadPolicy.because(error))?;
        (current.policy, current.added_rules) = (Arc::new(policy), count);
        current.approvals.void_tokens();
        self.note(0, event);
        Ok(())
    }
}

fn logged(rules: &[RuleConfig]) -> Vec<serde_json::Value> {
    rules.iter().map(|rule| serde_json::json!(rule)).collect()
}
