//! A plan in a sentence: "update auth, then the API, then add tests".

use super::pattern;
use crate::File;
use crate::plan::{Format, Item, Plan};

pub fn read(file: &File) -> Plan {
    let then = pattern!(concat!(
        r"(?i)[,.;]?\s+(?:and\s+)?(?:then|after that)\b,?|[,.;]\s+(?:and\s+)?(?:finally|dann|danach|puis|ensuite|luego|después|depois|poi|затем|потом)\b,?",
        r"|[，,。]?\s*(?:然后|接着|それから|그 ?다음에?)|[;；\n→]|\s->\s",
    ));
    let mut plan = Plan::new(Format::Text);
    for title in
        then.split(file.body()).map(|title| title.trim().trim_end_matches(['.', ',', '。']))
    {
        let mut item = Item { place: file.place(0), ..Item::default() };
        item.spec.title = title.into();
        plan.items.extend((!title.is_empty()).then_some(item));
    }
    plan
}
