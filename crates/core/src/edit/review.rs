//! A review is an ordinary task that stands between the one it `reviews` and that one's dependents.

use foldhash::HashSet;

use super::Transaction;
use super::records::End;
use crate::list::Key;
use crate::model::{Cause, Ending, Spec, Status};
use crate::protocol::{NewTask, Transition};
use crate::{Error, ErrorKind, Result, Text, excerpt, limits};

/// Follows each task that asks for a review with that review.
pub(super) fn with_reviews(tasks: Vec<NewTask>) -> impl Iterator<Item = NewTask> {
    tasks.into_iter().flat_map(|mut task| {
        let work = &task.spec;
        let review = task.review.take().map(|role| NewTask {
            spec: Box::new(Spec {
                id: compact_str::format_compact!("{}-review", work.id),
                title: excerpt(&format!("Review: {}", work.title.trim()), limits::TITLE_CHARS),
                reviews: Some(work.id.clone()),
                role: Some(role),
                phase: work.phase.clone(),
                parent: work.parent.clone(),
                priority: work.priority,
                ..Spec::default()
            }),
            ..NewTask::default()
        });
        [task].into_iter().chain(review)
    })
}

impl Transaction<'_> {
    /// The tasks whose dependencies may lack a review, now that this one has changed.
    pub(super) fn touched_by_review(
        &self,
        key: Key,
        old: Option<&Spec>,
    ) -> Result<impl Iterator<Item = Key>> {
        let reviews = &self.list[key].spec.reviews;
        let is_new = old.is_none_or(|old| old.reviews != *reviews);
        let work = reviews.as_ref().filter(|_| is_new).and_then(|id| self.list.key(id));
        if let Some(work) = work {
            let count = self.list.reviews_of(work).take(limits::REVIEWS + 1).count();
            limits::check(self.list.id(work), count, limits::REVIEWS, "reviews")?;
        }
        Ok(work.into_iter().flat_map(|work| self.list.dependents(work)).chain([key]))
    }

    /// Makes a review wait for its work, and whatever waits for that work wait for the review.
    pub(super) fn wire_reviews(&mut self, key: Key) {
        let (list, spec) = (&*self.list, &self.list[key].spec);
        // Other reviews of the same work go side by side, and a review may need tasks of its own.
        let is_served = |review: &Spec| {
            spec.reviews == review.reviews
                || review.depends_on.contains(&spec.id)
                || spec.parent.as_ref() == Some(&review.id)
        };
        let reviews = spec
            .depends_on
            .iter()
            .filter_map(|id| list.key(id))
            .flat_map(|work| list.reviews_of(work).take(limits::REVIEWS));
        let reviews = reviews.map(|review| &*list[review].spec).filter(|review| !is_served(review));
        let had: HashSet<&Text> = spec.depends_on.iter().collect();
        let needed = spec.reviews.iter().chain(reviews.map(|review| &review.id));
        let missing: Vec<Text> =
            needed.filter(|id| !had.contains(id) && list.key(id).is_some()).cloned().collect();
        if !missing.is_empty() {
            self.change_spec(key, |spec| spec.depends_on.extend(missing));
        }
    }

    /// Reopens the reviewed work with the comments, and puts the review back to wait for it.
    pub(super) fn send_back(&mut self, mut call: Transition) -> Result<()> {
        let named = self.target(&call.task, None, call.expected_revision)?;
        let (review, work) = self.review_and_work(named)?;
        self.check_run(review, call.run.as_ref())?;
        let Some(comments) = self.give_reason(call.reason.take())? else {
            return Err(Error::invalid("there are no comments", "Say what to change in `reason`."));
        };
        let status = self.list.status(work);
        if status != Status::Completed {
            let message =
                format!("{} is {status}, so there is nothing to review", self.list.id(work));
            return Err(Error::new(ErrorKind::NotReady, message, "Wait until it is completed."));
        }
        let end = End::new(Ending::Withdrawn, Some(comments.clone()));
        self.end_by_call(review, &mut call, end, Some(Cause::SentBack))?;
        self.sent_back.push(review);
        self.open(review);
        self.redo(work, &comments);
        // Any other review passed work that is now to change.
        let passed =
            self.list.reviews_of(work).filter(|&key| self.list.status(key) == Status::Completed);
        passed.collect::<Vec<_>>().into_iter().for_each(|key| self.open(key));
        self.subject = Some(work);
        Ok(())
    }

    /// The work of a group is that of its subtasks.
    fn redo(&mut self, work: Key, comments: &Text) {
        let mut stack = vec![work];
        while let Some(key) = stack.pop() {
            if self.list.status(key) != Status::Completed {
                continue;
            }
            if self.list[key].spec.group {
                stack.extend(self.list.subtasks(key));
            }
            self.push_record(key, End::new(Ending::SentBack, Some(comments.clone())));
            self.open(key);
            self.report(key);
        }
    }

    /// Either may be named, if the work has only one review.
    fn review_and_work(&self, named: Key) -> Result<(Key, Key)> {
        if let Some(work) = &self.list[named].spec.reviews {
            return Ok((named, self.list.resolve(work)?));
        }
        match self.list.reviews_of(named).take(2).collect::<Vec<_>>()[..] {
            [review] => Ok((review, named)),
            _ => Err(Error::invalid(
                format!("{} is not a review", self.list.id(named)),
                "Name the review task. To redo work that has none, reopen it.",
            )),
        }
    }
}
