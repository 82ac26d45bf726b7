package model

// RawJSON is a JSON value that the server stores and passes on without reading it. Unlike
// json.RawMessage it is comparable. The empty string stands for no value.
type RawJSON string

// MarshalJSON implements json.Marshaler.
func (r RawJSON) MarshalJSON() ([]byte, error) {
	if r == "" {
		return []byte("null"), nil
	}
	return []byte(r), nil
}

// UnmarshalJSON implements json.Unmarshaler.
func (r *RawJSON) UnmarshalJSON(data []byte) error {
	if string(data) != "null" {
		*r = RawJSON(data)
	}
	return nil
}
