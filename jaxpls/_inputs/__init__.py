"""Any array or frame in, checked; the caller's kind of array out."""
