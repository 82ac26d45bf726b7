package model

// ProjectSummary says who works in a project, and under which accounts.
type ProjectSummary struct {
	Name    string   `json:"name"`
	Members []Member `json:"members"`
	// Accounts are those of the cluster file, and the values of the label account on recent jobs.
	Accounts []string `json:"accounts"`
}

// Member is a user who has submitted to a project lately, or whose token may.
type Member struct {
	User string `json:"user"`
	// Admin is set only where the caller may know of it: for the caller, and for all if that is an admin.
	Admin bool `json:"admin,omitempty"`
}
