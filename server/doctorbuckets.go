package server

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/control/buckets"
	"github.com/candor-batch/candor/internal/model"
)

const (
	// rollCallTimeout is how long `candor doctor` waits for the other servers, and for the count of a bucket.
	rollCallTimeout = 5 * time.Second
	rollCallRetry   = time.Second
)

// folderReport is a server's answer to a roll call.
type folderReport struct {
	Run     string                         `json:"run"`
	Server  string                         `json:"server"`
	Folders map[string]buckets.FolderState `json:"folders"`
}

// runID lets a server tell its own answer from those of the others.
var runID = rand.Text()

// answerRollCalls tells other servers what this one sees in its folders, until ctx ends.
func (p *parts) answerRollCalls(ctx context.Context, address string) {
	if p.config.DatabaseURL == "" { // The embedded Postgres has one server.
		return
	}
	host, _ := os.Hostname() // The address will do without it.
	report := func(mark string) []byte {
		text, _ := json.Marshal(folderReport{Run: runID, Server: address + " on " + host, Folders: p.buckets.Survey(mark)})
		return text
	}
	for {
		_ = p.store.AnswerRollCalls(ctx, report) // The engine reports a database that is away.
		select {
		case <-time.After(rollCallRetry):
		case <-ctx.Done():
			return
		}
	}
}

func (p *parts) examineBuckets(ctx context.Context) []model.Finding {
	findings := judgeFolders("this server", p.buckets.Survey(""))
	findings = append(findings, p.examineSharing(ctx)...)
	findings = append(findings, p.examineStorageQuotas(ctx)...)
	if len(findings) == 0 {
		return []model.Finding{fine("buckets", "their folders can be used, and no other server sees different ones")}
	}
	return findings
}

// examineSharing marks this server's folders, and has the other servers look for the marks.
func (p *parts) examineSharing(ctx context.Context) []model.Finding {
	servers, err := p.store.ServersPresent(ctx)
	if err != nil {
		return []model.Finding{broken("buckets", err.Error())}
	}
	if servers < 2 {
		return nil
	}
	mark, removeMarks := p.buckets.Mark()
	defer removeMarks()
	own := p.buckets.Survey(mark)
	ctx, cancel := context.WithTimeout(ctx, rollCallTimeout)
	defer cancel()
	answers, err := p.store.RollCall(ctx, mark, servers)

	var findings []model.Finding
	if err != nil {
		findings = append(findings, warning("buckets", fmt.Sprintf("%d of %d servers did not say what they see in their folders: "+
			"look for one that is frozen, or whose file server does not answer", servers-len(answers), servers)))
	}
	for _, answer := range answers {
		var other folderReport
		if err := json.Unmarshal(answer, &other); err != nil {
			return []model.Finding{broken("buckets", err.Error())}
		}
		if other.Run != runID {
			findings = append(findings, judgeFolders("the server at "+other.Server, other.Folders)...)
			findings = append(findings, compareFolders(own, other, p.config.StorageDir == "")...)
		}
	}
	return findings
}

func folderName(key string) string {
	if key == buckets.StorageKey {
		return "the projects' own buckets"
	}
	return "the bucket " + key
}

// judgeFolders names the folders that a server cannot use. A mapped folder may be read-only by design.
func judgeFolders(server string, folders map[string]buckets.FolderState) []model.Finding {
	var findings []model.Finding
	for _, key := range slices.Sorted(maps.Keys(folders)) {
		state := folders[key]
		folder := fmt.Sprintf("%s, the folder of %s", state.Dir, folderName(key))
		switch {
		case state.Fault != "":
			findings = append(findings, broken("buckets", fmt.Sprintf("%s cannot use %s: %s", server, folder, state.Fault)))
		case state.IsReadOnly && key == buckets.StorageKey:
			findings = append(findings, warning("buckets", fmt.Sprintf("%s may not write to %s, so it refuses uploads: change its rights, or --storage-dir", server, folder)))
		case state.LacksRoom && !state.IsReadOnly:
			findings = append(findings, warning("buckets", fmt.Sprintf("%s refuses uploads to %s, since its disk is down to the reserve: "+
				"delete objects, or make room on it", server, folder)))
		}
	}
	return findings
}

// compareFolders says where another server would answer differently from this one.
func compareFolders(own map[string]buckets.FolderState, other folderReport, hasDefaultStorage bool) []model.Finding {
	all := maps.Clone(own)
	maps.Copy(all, other.Folders)
	var findings []model.Finding
	for _, key := range slices.Sorted(maps.Keys(all)) {
		ours, weHave := own[key]
		theirs, theyHave := other.Folders[key]
		isShared := theirs.HasMark || !ours.HasMark && ours.Digest == theirs.Digest
		switch {
		case !weHave || !theyHave:
			findings = append(findings, broken("buckets", fmt.Sprintf("only one of this server and the one at %s has %s: "+
				"give all servers the same --bucket names", other.Server, folderName(key))))
		case ours.IsReadOnly && theirs.IsReadOnly && ours.IsEmpty && theirs.IsEmpty: // Neither can have an object.
		case isShared || ours.Fault != "" || theirs.Fault != "":
		default:
			flag, report := "--bucket", broken
			if key == buckets.StorageKey {
				flag = "--storage-dir"
			}
			if key == buckets.StorageKey && hasDefaultStorage && ours.IsEmpty && theirs.IsEmpty {
				report = warning // Nobody uses these buckets yet.
			}
			findings = append(findings, report("buckets", fmt.Sprintf("this server and the one at %s do not share the folder of %s (%s and %s), so each has other objects: "+
				"give %s a folder that all servers mount", other.Server, folderName(key), ours.Dir, theirs.Dir, flag)))
		}
	}
	return findings
}

// examineStorageQuotas names the projects whose uploads are being refused, or soon will be.
func (p *parts) examineStorageQuotas(ctx context.Context) []model.Finding {
	ctx, cancel := context.WithTimeout(ctx, rollCallTimeout)
	defer cancel()
	var findings []model.Finding
	for _, project := range p.engine.Config().Projects {
		if project.MaxStorageGiB == 0 {
			continue
		}
		stored, err := p.buckets.ProjectBytes(ctx, project.Name)
		percent := 100 * float64(stored) / (project.MaxStorageGiB * (1 << 30))
		switch {
		case errors.Is(err, context.DeadlineExceeded):
			findings = append(findings, warning("buckets", fmt.Sprintf("the files of project %s are still being counted: ask again later", project.Name)))
		case err != nil:
			findings = append(findings, broken("buckets", fmt.Sprintf("the files of project %s cannot be counted: %v", project.Name, err)))
		case percent >= 90:
			findings = append(findings, warning("buckets", fmt.Sprintf("project %s has used %.0f%% of its %.3g GiB of storage, past which uploads are refused: "+
				"delete objects in gs://%s, or raise its maxStorageGib", project.Name, percent, project.MaxStorageGiB, model.ProjectBucket(project.Name))))
		}
	}
	return findings
}
