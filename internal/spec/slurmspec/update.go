package slurmspec

import "fmt"

// Update has the fields of a Job that can be changed. Nil keeps a field.
type Update struct {
	Name     *string `json:"name"`
	Comment  *string `json:"comment"`
	Throttle *int    `json:"throttle"`
}

// Apply changes a job.
func (u *Update) Apply(j *Job) {
	if u.Name != nil {
		j.Name = *u.Name
	}
	if u.Comment != nil {
		j.Comment = *u.Comment
	}
	if u.Throttle != nil {
		j.Throttle = *u.Throttle
	}
}

// Describe says what the update sets, with long texts cut short.
func (u *Update) Describe() (parts []string) {
	if u.Name != nil {
		parts = append(parts, fmt.Sprintf("name to %.100q", *u.Name))
	}
	if u.Comment != nil {
		parts = append(parts, fmt.Sprintf("comment to %.100q", *u.Comment))
	}
	if u.Throttle != nil {
		parts = append(parts, fmt.Sprintf("throttle to %d", *u.Throttle))
	}
	return parts
}
