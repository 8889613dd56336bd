//! Lenient field decoding, and errors that name the field.

use std::{fmt, ops::Deref};

use compact_str::ToCompactString;
use serde::{Deserialize, Deserializer, Serialize, de};

use crate::Text;

/// An object that could not be read: where, and why.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Invalid {
    /// Such as `spec.containers[0].resources.requests.cpu`. Empty for the object as a whole.
    pub path: String,
    pub cause: String,
}

impl Invalid {
    /// For an object that was read apart from the one that has it in this field.
    pub fn inside(self, field: &str) -> Self {
        let dot = if self.path.is_empty() { "" } else { "." };
        Self { path: format!("{field}{dot}{}", self.path), ..self }
    }
}

impl fmt::Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.path.is_empty() {
            write!(f, "{}: ", self.path)?;
        }
        f.write_str(&self.cause)
    }
}

impl<E: fmt::Display> From<serde_path_to_error::Error<E>> for Invalid {
    fn from(error: serde_path_to_error::Error<E>) -> Self {
        let path = error.path().to_string().trim_matches(['.', '?']).to_owned();
        // serde quotes the offending value, and in these fields it may be a credential.
        let secret = path.split(['.', '[']).any(|key| matches!(key, "env" | "args" | "command"));
        let mut cause = error.inner().to_string();
        if secret && let Some((_, expected)) = cause.rsplit_once(", expected ") {
            cause = format!("expected {expected}");
        }
        Self { path, cause }
    }
}

/// Decodes JSON. Tracking the path costs time, so only a failed read is repeated with it.
pub fn from_json<'de, T: Deserialize<'de>>(json: &'de [u8]) -> Result<T, Invalid> {
    // One check of the whole costs far less than one for each string.
    let json = str::from_utf8(json).map_err(|error| Invalid {
        path: String::new(),
        cause: format!("byte {} is not UTF-8", error.valid_up_to() + 1),
    })?;
    serde_json::from_str(json).map_err(|error| {
        let mut reader = serde_json::Deserializer::from_str(json);
        match serde_path_to_error::deserialize::<_, T>(&mut reader) {
            Err(located) => located.into(),
            Ok(_) => Invalid { path: String::new(), cause: error.to_string() },
        }
    })
}

/// For `deserialize_with`: reads `null` as the default.
pub fn nullable<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

/// Declares a struct whose fields are camelCase, optional and nullable.
macro_rules! object {
    ($(#[$outer:meta])* $vis:vis struct $name:ident {
        $($(#[$inner:meta])* $field_vis:vis $field:ident: $type:ty,)*
    }) => {
        $(#[$outer])*
        #[derive(Clone, Debug, Default, PartialEq, serde::Deserialize)]
        #[serde(default, rename_all = "camelCase", expecting = "an object")]
        $vis struct $name {
            $($(#[$inner])* #[serde(deserialize_with = "crate::nullable")] $field_vis $field: $type,)*
        }
    };
}
pub(crate) use object;

/// Text that may have been written as a bare number or boolean, as YAML invites.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub struct Scalar(pub Text);

impl Deref for Scalar {
    type Target = str;
    fn deref(&self) -> &str {
        &self.0
    }
}

impl From<&str> for Scalar {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ScalarVisitor).map(Self)
    }
}

struct ScalarVisitor;

impl de::Visitor<'_> for ScalarVisitor {
    type Value = Text;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text or a number")
    }
    fn visit_str<E>(self, value: &str) -> Result<Text, E> {
        Ok(value.into())
    }
    fn visit_bool<E>(self, value: bool) -> Result<Text, E> {
        Ok(value.to_compact_string())
    }
    fn visit_i64<E>(self, value: i64) -> Result<Text, E> {
        Ok(value.to_compact_string())
    }
    fn visit_u64<E>(self, value: u64) -> Result<Text, E> {
        Ok(value.to_compact_string())
    }
    fn visit_f64<E>(self, value: f64) -> Result<Text, E> {
        Ok(value.to_compact_string())
    }
    fn visit_unit<E>(self) -> Result<Text, E> {
        Ok(Text::default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Pod;

    #[test]
    fn an_error_names_the_field() {
        let json = br#"{"spec":{"containers":[{"resources":{"requests":{"memory":"1GB"}}}]}}"#;
        let error = from_json::<Pod>(json).unwrap_err();
        assert_eq!(error.path, "spec.containers[0].resources.requests.memory");
        assert!(error.cause.contains("1GB"), "{error}");
    }

    #[test]
    fn an_error_never_quotes_an_env_value() {
        for env in [r#"["PASSWORD=hunter2"]"#, r#""PASSWORD=hunter2""#] {
            let json = format!(r#"{{"spec":{{"containers":[{{"env":{env}}}]}}}}"#);
            let error = from_json::<Pod>(json.as_bytes()).unwrap_err().to_string();
            assert!(error.contains("env") && !error.contains("hunter2"), "{error}");
        }
    }

    #[test]
    fn null_equals_absent() {
        let json = br#"{"metadata":{"labels":null,"creationTimestamp":null},"spec":null}"#;
        assert_eq!(from_json::<Pod>(json).unwrap(), Pod::default());
    }
}
