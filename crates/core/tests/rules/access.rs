//! Whose list is whose, on a shared daemon.

use serde_json::{Value, json};
use tasklane_core::access::User;
use tasklane_core::protocol::Frame;
use tasklane_core::{ErrorKind, Text};

/// Only `~ada/open` is shared.
fn admit(user: &str, list: &str, method: &str, params: Value) -> Result<Text, ErrorKind> {
    let user = User { name: user.into(), is_admin: user == "root" };
    let line = json!({ "method": method, "params": params }).to_string();
    let (_, mut request) = Frame::parse(line.as_bytes()).ok().unwrap().request().unwrap();
    user.admit(list, &mut request, |list| Ok(list == "~ada/open")).map_err(|error| error.kind)
}

#[test]
fn a_plain_name_is_the_users_own() {
    for (user, name, full) in [
        ("ada", "plan", "~ada/plan"),
        ("bo", "plan", "~bo/plan"),
        ("bo", "~bo/plan", "~bo/plan"),
        ("bo", "~ada", "~bo/~ada"),
    ] {
        assert_eq!(admit(user, name, "list.get", json!({})), Ok(full.into()));
    }
}

#[test]
fn others_may_work_on_a_list_once_it_is_shared() {
    for (method, params) in [
        ("list.get", json!({})),
        ("list.log", json!({})),
        ("task.claim", json!({})),
        ("task.add", json!({ "tasks": [{ "title": "Task" }] })),
        ("list.fork", json!({ "to": "mine" })),
    ] {
        assert_eq!(
            admit("bo", "~ada/plan", method, params.clone()),
            Err(ErrorKind::Forbidden),
            "{method}"
        );
        assert!(admit("bo", "~ada/open", method, params.clone()).is_ok(), "{method}");
        assert!(admit("root", "~ada/plan", method, params).is_ok(), "{method}");
    }
}

#[test]
fn a_shared_list_is_still_its_owners() {
    let unshare = json!({ "method": "list.configure", "params": { "shared": false } });
    for (method, params) in [
        ("list.delete", json!({})),
        ("list.rename", json!({ "to": "taken" })),
        ("list.restore", json!({ "at": 1 })),
        ("list.fork", json!({ "to": "~ada/planted" })),
        ("list.configure", json!({ "shared": false })),
        ("list.batch", json!({ "edits": [unshare] })),
    ] {
        assert_eq!(
            admit("bo", "~ada/open", method, params.clone()),
            Err(ErrorKind::Forbidden),
            "{method}"
        );
        assert!(admit("ada", "open", method, params).is_ok(), "{method}");
    }
}
