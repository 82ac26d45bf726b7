package trust

import (
	"testing"

	"cloud.google.com/go/batch/apiv1/batchpb"

	"github.com/candor-batch/candor/internal/model"
)

func TestWhichMountOptionsAConfinedJobMayGive(t *testing.T) {
	for options, want := range map[string]bool{
		"-o rw -implicit-dirs -only-dir x":                     true,
		"--billing-project lab --metadata-cache-ttl-secs -1":   true,
		"rw,allow_other,implicit_dirs,file_mode=777":           true,
		"-implicit-dirs -key-file /k":                          false,
		"-o token_url=http://127.0.0.1:1":                      false,
		"--billing-project --custom-endpoint=http://localhost": false,
		"--billing-project":                                    false,
	} {
		volume := &batchpb.Volume{Source: &batchpb.Volume_Gcs{Gcs: &batchpb.GCS{RemotePath: "candor-lab"}}, MountOptions: []string{options}}
		job := &batchpb.Job{TaskGroups: []*batchpb.TaskGroup{{TaskSpec: &batchpb.TaskSpec{Volumes: []*batchpb.Volume{volume}}}}}
		if _, err := Check(job, &model.Demand{}, model.Project{Name: "lab"}); (err == nil) != want {
			t.Errorf("%s: got %v", options, err)
		}
	}
}
