//! Reads one JSON object as a few extra fields plus a struct that refuses unknown ones.
//!
//! serde's `flatten` would buffer the whole object and let misspelt fields through.

use std::fmt;
use std::marker::PhantomData;

use serde::Deserialize;
use serde::de::value::{MapAccessDeserializer, StrDeserializer};
use serde::de::{DeserializeSeed, Deserializer, MapAccess, Visitor};

use crate::Text;

pub(super) trait Extras: Default {
    /// Reads the value of the field `name` if it is one of ours, and says whether it was.
    fn take<'de, A: MapAccess<'de>>(&mut self, name: &str, map: &mut A) -> Result<bool, A::Error>;
}

pub(super) struct WithExtras<E, T>(pub E, pub T);

impl<'de, E: Extras, T: Deserialize<'de>> Deserialize<'de> for WithExtras<E, T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Splitter(PhantomData))
    }
}

struct Splitter<E, T>(PhantomData<(E, T)>);

impl<'de, E: Extras, T: Deserialize<'de>> Visitor<'de> for Splitter<E, T> {
    type Value = WithExtras<E, T>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        let mut extras = E::default();
        let rest = T::deserialize(MapAccessDeserializer::new(Rest { extras: &mut extras, map }))?;
        Ok(WithExtras(extras, rest))
    }
}

struct Rest<'a, E, A> {
    extras: &'a mut E,
    map: A,
}

impl<'de, E: Extras, A: MapAccess<'de>> MapAccess<'de> for Rest<'_, E, A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, A::Error> {
        while let Some(name) = self.map.next_key::<Text>()? {
            if !self.extras.take(&name, &mut self.map)? {
                return seed.deserialize(StrDeserializer::new(&name)).map(Some);
            }
        }
        Ok(None)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        self.map.next_value_seed(seed)
    }
}
