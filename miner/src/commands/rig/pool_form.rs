//! Turns what was typed into the page's pool form into a pool, or says which field is wrong.

use super::plan::Entry;
use crate::cli::pools::Listed;
use crate::views::web::{Mistake, PoolForm};
use adit_protocol::upstream::Upstream;
use adit_protocol::url::{Scheme, Url};

const MAX_FIELD_CHARS: usize = 500;
/// What pools take when they want no password. It also keeps `--pass-file` from a pool that it was not for.
const NO_PASSWORD: &str = "x";

/// `old` is the pool that is being edited. What the form has no field for is kept.
pub fn pool(form: &PoolForm, old: Option<&Entry>) -> Result<Listed, Mistake> {
    // A phone's keyboard adds a space to a word.
    let [text, user, payout] = [&form.url, &form.user, &form.payout].map(|text| text.trim());
    for (field, value) in
        [("url", text), ("user", user), ("password", &form.password), ("payout", payout)]
    {
        if value.chars().count() > MAX_FIELD_CHARS {
            return Err(Mistake::in_field(
                field,
                format!("this is over the limit of {MAX_FIELD_CHARS} characters"),
            ));
        } else if value.contains(char::is_control) {
            return Err(Mistake::in_field(
                field,
                "this has a line break or another control character in it",
            ));
        }
    }
    if text.is_empty() {
        return Err(Mistake::in_field("url", "type the address, with its port, as HOST:PORT"));
    }
    let url: Url = text.parse().map_err(|why| {
        Mistake::in_field(
            "url",
            format!("{why}. An address looks like stratum+tcp://pool.example:3333"),
        )
    })?;
    let is_node = !payout.is_empty();
    if is_node && url.scheme != Scheme::Http {
        let why = "this is only for your own node, whose address starts with http://. A pool that pays \
            an address takes it as the user name";
        return Err(Mistake::in_field("payout", why));
    } else if !is_node && url.scheme == Scheme::Http {
        let why = "type the address that your node's blocks are to pay. If this is a pool, start its \
            address with stratum+tcp:// instead of http://";
        return Err(Mistake::in_field("payout", why));
    }

    let given = |text: &str| Some(text.to_owned()).filter(|text| !text.is_empty());
    let mut pool = old.map(|old| old.listed.with_url_fields()).unwrap_or_default();
    let has_same_url = old.is_some_and(|old| old.url() == text);
    pool.flaw = pool.flaw.filter(|_| has_same_url);
    pool.needs_tls &= has_same_url;
    (pool.url, pool.payout, pool.is_disabled) = (Some(text.into()), given(payout), false);
    pool.user = given(user).or(url.user);

    let old_url = old.and_then(|old| old.listed.url.as_deref()?.parse::<Url>().ok());
    let has_same_host = old_url.is_some_and(|old| old.address.host == url.address.host);
    match given(&form.password).or(url.password) {
        Some(typed) => (pool.password, pool.cookie) = (Some(typed), None),
        None if has_same_host => {}
        None if old.is_some_and(has_secret) => {
            let why = "type the password again, because it would go to another host";
            return Err(Mistake::in_field("password", why));
        }
        None if is_node => {
            return Err(Mistake::in_field("password", "type the node's RPC password"));
        }
        None => pool.password = Some(NO_PASSWORD.into()),
    }
    if pool.user.is_none() && !is_node {
        return Err(Mistake::in_field(
            "user",
            "type the user name, or the address that the pool is to pay",
        ));
    }
    Ok(pool)
}

fn has_secret(entry: &Entry) -> bool {
    match &entry.upstream {
        Ok(Upstream::Pool(config)) => config.password != NO_PASSWORD,
        Ok(Upstream::Node(_)) => true,
        Ok(Upstream::Exchange(_)) => false,
        Err(_) => {
            entry.listed.with_url_fields().password.is_some_and(|password| password != NO_PASSWORD)
        }
    }
}

/// Fails unless the pool of a form can be used. Its URL has been checked, which leaves the login.
pub fn check(entry: &Entry) -> Result<(), Mistake> {
    let Err(why) = &entry.upstream else { return Ok(()) };
    Err(match &entry.listed {
        Listed { flaw: Some(_), .. } => Mistake::in_field("url", why),
        Listed { user: None, .. } => Mistake::in_field("user", "type the node's RPC user name"),
        Listed { payout: Some(_), .. } => Mistake::in_field("payout", why),
        _ => Mistake::in_field("user", why),
    })
}
