package airgap

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/repo/v1"
	"sigs.k8s.io/yaml"

	"clusterctl/internal/bundle/layout"
	"clusterctl/internal/download"
	"clusterctl/internal/files"
	"clusterctl/internal/state"
)

// repository is a folder or a bucket in the mirror layout. Its writes are atomic.
type repository interface {
	// open fails with fs.ErrNotExist for a path that is absent.
	open(ctx context.Context, path string) (io.ReadCloser, error)
	put(ctx context.Context, path string, content io.ReadSeeker) error
}

// folder is not a state.Store, whose files a web server could not read.
type folder string

func (f folder) open(_ context.Context, path string) (io.ReadCloser, error) {
	return os.Open(filepath.Join(string(f), path))
}

func (f folder) put(_ context.Context, path string, content io.ReadSeeker) error {
	return files.Replace(filepath.Join(string(f), path), content, 0o644)
}

type bucket struct{ store state.Store }

func (b bucket) open(ctx context.Context, path string) (io.ReadCloser, error) {
	content, _, err := b.store.Open(ctx, path)
	if errors.Is(err, state.ErrNotFound) {
		err = fs.ErrNotExist
	}
	return content, err
}

func (b bucket) put(ctx context.Context, path string, content io.ReadSeeker) error {
	_, err := b.store.Put(ctx, path, content, state.Always)
	return err
}

// publicBuckets maps the URL at which machines read a bucket to the one at which we write it.
var publicBuckets = [][2]string{
	{`^https://s3(?:[.-][a-z0-9.-]+)?\.amazonaws\.com/(.+)`, "s3://$1"},
	{`^https://([^/]+)\.s3(?:[.-][a-z0-9.-]+)?\.amazonaws\.com(/.*)?$`, "s3://$1$2"},
	{`^https://storage\.googleapis\.com/(.+)`, "gs://$1"},
	{`^https://([^/.]+)\.[a-z0-9]+\.digitaloceanspaces\.com(/.*)?$`, "do://$1$2"},
}

func writableURL(location string) string {
	for _, rule := range publicBuckets {
		if pattern := regexp.MustCompile(rule[0]); pattern.MatchString(location) {
			return pattern.ReplaceAllString(location, rule[1])
		}
	}
	return location
}

func openRepository(ctx context.Context, location string) (repository, error) {
	location = writableURL(location)
	if dir, ok := download.LocalPath(location); ok {
		return folder(dir), nil
	}
	u, err := url.Parse(location)
	switch {
	case err == nil && u.Scheme == "":
		return folder(location), nil
	case err == nil && strings.HasPrefix(u.Scheme, "http"):
		return nil, fmt.Errorf("cannot write to %s; pass --to with the bucket or folder that it serves, such as s3://BUCKET/PATH", u.Redacted())
	}
	store, err := state.Open(ctx, location)
	return bucket{store}, err
}

// read returns nothing for a path that is absent.
func read(ctx context.Context, r repository, path string, into io.Writer) error {
	content, err := r.open(ctx, path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer content.Close()
	_, err = io.Copy(into, content)
	return err
}

// store puts a file, and then its checksum, in a repository. What is there counts only if its bytes are right.
func store(ctx context.Context, r repository, name, sum string, content func() (io.ReadSeekCloser, error)) (copied bool, err error) {
	var published bytes.Buffer
	held := sha256.New()
	if err := errors.Join(read(ctx, r, name, held), read(ctx, r, name+".sha256", &published)); err != nil {
		return false, err
	}
	heldSum := fmt.Sprintf("%x", held.Sum(nil))
	whole := strings.HasPrefix(published.String(), heldSum)
	switch {
	case whole && heldSum == sum:
		return false, nil
	case whole:
		return false, fmt.Errorf("%s already holds another build, to which other clusters may be pinned; remove it, or copy to another place", name)
	}
	source, err := content()
	if err != nil {
		return false, err
	}
	defer source.Close()
	if err := r.put(ctx, name, source); err != nil {
		return false, err
	}
	return true, r.put(ctx, name+".sha256", strings.NewReader(sum+"  "+path.Base(name)+"\n"))
}

type inMemory struct{ *bytes.Reader }

func (inMemory) Close() error { return nil }

// storeChart puts a chart in its repository's folder, and then in that folder's index, whose path and content it returns.
func storeChart(ctx context.Context, r repository, chart Asset) (copied bool, indexPath string, index []byte, err error) {
	copied, err = store(ctx, r, chart.path, chart.SHA256, func() (io.ReadSeekCloser, error) { return inMemory{bytes.NewReader(chart.archive)}, nil })
	if err != nil {
		return false, "", nil, err
	}
	indexPath = path.Join(path.Dir(chart.path), layout.ChartIndex)
	var text bytes.Buffer
	entries := repo.NewIndexFile()
	loaded, err := loader.LoadArchive(bytes.NewReader(chart.archive))
	if err := errors.Join(err, read(ctx, r, indexPath, &text), yaml.Unmarshal(text.Bytes(), entries)); err != nil {
		return false, "", nil, err
	}
	if entries.Has(loaded.Name(), loaded.Metadata.Version) {
		return copied, indexPath, text.Bytes(), nil
	}
	if err := entries.MustAdd(loaded.Metadata, path.Base(chart.path), "", chart.SHA256); err != nil {
		return false, "", nil, err
	}
	entries.SortEntries()
	if index, err = yaml.Marshal(entries); err != nil {
		return false, "", nil, err
	}
	return true, indexPath, index, r.put(ctx, indexPath, bytes.NewReader(index))
}
