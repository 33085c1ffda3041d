//! Markdown checklists. Headings are phases, done in turn. In a phase a task waits for the one
//! before it, except that neighbours marked `[P]` run side by side.

use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd};
use tasklane_core::model::{Phase, Spec, Status};
use tasklane_core::protocol::NewTask;
use tasklane_core::{Error, Result, Text, limits};

use crate::Plan;

pub fn read(markdown: &str) -> Result<Plan> {
    let markdown = markdown.trim_start_matches('\u{feff}');
    let mut plan = Plan::default();
    let (mut heading, mut phase) = (None::<String>, None::<Text>);
    let (mut earlier, mut abreast) = (Vec::new(), Vec::new());
    let mut was_parallel = false;
    for (event, range) in Parser::new_ext(markdown, Options::ENABLE_TASKLISTS).into_offset_iter() {
        match event {
            Event::Start(Tag::Heading { .. }) => heading = Some(String::new()),
            Event::Text(text) | Event::Code(text) => heading.iter_mut().for_each(|h| *h += &text),
            Event::End(TagEnd::Heading(HeadingLevel::H1)) => {
                plan.goal = heading.take().map(Text::from)
            }
            Event::End(TagEnd::Heading(HeadingLevel::H2)) => phase = heading.take().map(Text::from),
            Event::TaskListMarker(done) => {
                let text = markdown[range.end..].lines().next().unwrap_or_default().trim();
                let last = plan.phases.last().map(|phase| phase.name.clone());
                if let Some(name) = phase.clone().filter(|name| Some(name) != last.as_ref()) {
                    plan.phases.push(Phase { name, after: last.into_iter().collect() });
                    (earlier, abreast) = Default::default();
                }
                let is_parallel = text.contains("[P]");
                if !(abreast.is_empty() || is_parallel && was_parallel) {
                    earlier = std::mem::take(&mut abreast);
                }
                was_parallel = is_parallel;
                let id = Text::from(format!("T{}", plan.tasks.len() + 1));
                abreast.extend((!done).then(|| id.clone()));
                let title = text.replace("[P]", "").chars().take(limits::TITLE_CHARS).collect();
                plan.tasks.push(NewTask {
                    spec: Spec { id, title, phase: phase.clone(), ..Spec::default() },
                    depends_on: Some(earlier.clone()),
                    status: done.then_some(Status::Completed),
                    ..NewTask::default()
                });
            }
            _ => {}
        }
    }
    if plan.tasks.is_empty() {
        return Err(Error::invalid("it has no tasks", "Write each as a line `- [ ] Title`."));
    }
    Ok(plan)
}
