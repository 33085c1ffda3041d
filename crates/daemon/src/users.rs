//! Who may connect. A task is a prompt that someone's agent will act on, so by default no other user may.

use tasklane_core::Result;
use tasklane_core::access::User;

use crate::failure;

pub struct Doorkeeper {
    /// Its members share the daemon.
    pub group: Option<u32>,
}

pub enum Admission {
    Refused,
    /// The daemon is this user's alone.
    Private,
    Shared(User),
}

impl Doorkeeper {
    pub fn new(group: Option<&str>) -> Result<Self> {
        let find = |name| {
            let found = uzers::get_group_by_name(name).map(|group| group.gid());
            found.ok_or_else(|| {
                let hint =
                    format!("Make it with `sudo groupadd --system {name}`, or name another group.");
                failure(&format!("serve the group `{name}`"), "there is no such group", &hint)
            })
        };
        Ok(Self { group: group.map(find).transpose()? })
    }

    /// This may ask a directory on the network.
    pub fn admit(&self, uid: u32, gid: u32) -> Admission {
        let is_admin = uid == 0 || uid == rustix::process::geteuid().as_raw();
        let Some(group) = self.group else {
            return if is_admin { Admission::Private } else { Admission::Refused };
        };
        let user = uzers::get_user_by_uid(uid);
        let is_member = || {
            user.iter()
                .flat_map(|user| user.groups().unwrap_or_default())
                .any(|own| own.gid() == group)
        };
        if !(is_admin || gid == group || is_member()) {
            return Admission::Refused;
        }
        let name = user.and_then(|user| {
            user.name().to_str().filter(|name| !name.contains('/')).map(Into::into)
        });
        Admission::Shared(User { name: name.unwrap_or_else(|| uid.to_string().into()), is_admin })
    }
}
