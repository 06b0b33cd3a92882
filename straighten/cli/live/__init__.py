"""`--live`: a camera or a stream beside its levelled picture."""
