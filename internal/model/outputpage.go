package model

// TaskOutput is a file that was kept when an attempt ended.
type TaskOutput struct {
	Task    int `json:"task"`
	Attempt int `json:"attempt"`
	// Path is relative to the task's working folder, and has slashes.
	Path       string `json:"path"`
	Size       int64  `json:"size"`
	Executable bool   `json:"executable,omitempty"`
	// The hashes are in hexadecimal. A composite object has no MD5.
	CRC32C string `json:"crc32c"`
	MD5    string `json:"md5,omitempty"`
}

// OutputPage is a part of the list of a job's outputs.
type OutputPage struct {
	UID       string       `json:"uid"`
	TaskCount int          `json:"taskCount"`
	Patterns  []string     `json:"patterns"`
	Outputs   []TaskOutput `json:"outputs"`
	// UnfinishedTasks is how many tasks this page has passed over because they have not ended.
	UnfinishedTasks int    `json:"unfinishedTasks"`
	NextPageToken   string `json:"nextPageToken,omitempty"`
}
