package buckets

import (
	"os"
	"slices"

	"github.com/candor-batch/candor/internal/model"
)

// OfProjects opens the whole of each project's own bucket that has a folder by now.
func (s *Service) OfProjects() []*Bucket {
	names := s.Names()
	entries, _ := os.ReadDir(s.config.StorageDir) // It is made on first use.
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	slices.Sort(names)
	var all []*Bucket
	for _, name := range slices.Compact(names) {
		if _, isProjects := model.ProjectOfBucket(name); !isProjects {
			continue
		}
		if b, err := s.view(name, wholeBucket, false); err == nil {
			all = append(all, b)
		}
	}
	return all
}
