package buckets

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"time"

	"github.com/candor-batch/candor/store"
)

const (
	// uploadLifetime is how long a resumable upload lasts, as on Google.
	uploadLifetime = 7 * 24 * time.Hour
	// MaxOpenUploads is how many unfinished resumable uploads one owner may have.
	MaxOpenUploads = 10_000
)

// Upload is the state of a resumable upload.
type Upload struct {
	Bucket, Name, Owner string
	// Received is how many bytes are on disk.
	Received int64
	// Object is nil until the upload has finished.
	Object *Object
}

// session is a resumable upload as it is stored. Its row says how many bytes of its file are on disk, and the file may have more.
type session struct {
	row      store.Upload
	request  sessionRequest
	progress digestState
	result   *Object
}

type sessionRequest struct {
	Target Target   `json:"target"`
	Size   int64    `json:"size"`
	Parts  []string `json:"parts"`
	// Folder holds the staging folder, and Inode tells the file in it from one that a task has put there.
	Folder []byte `json:"folder"`
	Inode  uint64 `json:"inode"`
	// Source is the bucket, name and generation that a rewrite copies, and Components how many that object has.
	Source     string `json:"source,omitempty"`
	Components int    `json:"components,omitempty"`
}

// keyOf hides an upload's id, which is all that is needed to write to it, from those who see its file or row.
func keyOf(id string) string {
	sum := sha256.Sum256([]byte(id))
	return hex.EncodeToString(sum[:16])
}

// StartUpload opens a resumable upload, whose size may be UnknownSize. It returns a secret id.
func (b *Bucket) StartUpload(ctx context.Context, target Target, size int64, owner string) (id string, err error) {
	return b.startSession(ctx, sessionRequest{Target: target, Size: size}, owner)
}

func (b *Bucket) startSession(ctx context.Context, request sessionRequest, owner string) (id string, err error) {
	target, size := request.Target, request.Size
	defer func() { err = b.refusal(target.Name, err) }()
	at, err := b.checkTarget(ctx, target, size)
	if err != nil {
		return "", err
	}
	defer at.close()
	room := b.claimFor(target.Name, at)
	defer room.release()
	if err := room.admit(ctx, at.folder().file, 0, size); err != nil {
		return "", err
	}
	id = rand.Text()
	upload := &staged{}
	defer upload.discard()
	if err := upload.create(ctx, b, at, sessionPrefix+keyOf(id)); err != nil {
		return "", err
	}
	stat, err := statOf(upload.file)
	if err := errors.Join(err, upload.staging.sync(), upload.parent.sync()); err != nil {
		return "", err
	}
	request.Parts = b.parts
	request.Folder = []byte(upload.parent.path)
	request.Inode = stat.Ino
	text, err := json.Marshal(request)
	if err != nil {
		return "", err
	}
	added, err := b.service.store.AddUpload(ctx, store.Upload{Key: keyOf(id), Bucket: b.name, Owner: owner, Request: text}, b.service.maxOpenUploads)
	if err != nil {
		return "", err
	}
	if !added {
		return "", TooManyUploads.errorf("%d resumable uploads are unfinished, which is the most for one project; finish or cancel some", b.service.maxOpenUploads)
	}
	upload.close()
	return id, nil
}

// Upload says how far a resumable upload has come.
func (s *Service) Upload(ctx context.Context, id string) (Upload, error) {
	current, err := s.loadSession(ctx, keyOf(id))
	return current.status(), err
}

// CancelUpload ends a resumable upload and frees its room. It does not delete the object of one that has finished.
func (s *Service) CancelUpload(ctx context.Context, id string) error {
	current, err := s.loadSession(ctx, keyOf(id))
	if err != nil {
		return err
	}
	return s.dropSession(ctx, current)
}

func (s *Service) dropSession(ctx context.Context, old session) error {
	if b, err := s.view(old.row.Bucket, wholeBucket, false); err == nil && old.result == nil {
		if upload, err := b.openStaging(string(old.request.Folder)); err == nil {
			upload.name = sessionPrefix + old.row.Key
			upload.discard()
		}
	}
	return s.store.DeleteUpload(ctx, old.row.Key)
}

func noUpload() error {
	return NoUpload.errorf("the resumable upload does not exist: it has failed, was cancelled or is over a week old; start it again")
}

func (s *Service) loadSession(ctx context.Context, key string) (session, error) {
	row, found, err := s.store.Upload(ctx, key)
	if err != nil {
		return session{}, err
	}
	if !found || time.Since(row.CreateTime) > uploadLifetime {
		return session{}, noUpload()
	}
	return decodeSession(row)
}

func decodeSession(row store.Upload) (session, error) {
	s := session{row: row}
	err := json.Unmarshal(row.Request, &s.request)
	if err == nil && row.Progress != nil {
		err = json.Unmarshal(row.Progress, &s.progress)
	}
	if err == nil && row.Result != nil {
		err = json.Unmarshal(row.Result, &s.result)
	}
	return s, err
}

func (s *Service) saveSession(ctx context.Context, current session) (err error) {
	current.row.Progress, err = json.Marshal(current.progress)
	if err == nil && current.result != nil {
		current.row.Result, err = json.Marshal(current.result)
	}
	if err != nil {
		return err
	}
	// What has arrived is kept even if the client has hung up.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lockTimeout)
	defer cancel()
	found, err := s.store.UpdateUpload(ctx, current.row)
	if err == nil && !found {
		return noUpload()
	}
	return err
}

func (s session) status() Upload {
	return Upload{Bucket: s.row.Bucket, Name: s.request.Target.Name, Owner: s.row.Owner, Received: s.row.Received, Object: s.result}
}
