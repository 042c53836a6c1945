package state

import (
	"errors"
	"io"
	"os"
)

// Seekable makes what Open returned fit for Put, through a temporary file if it must. It takes over closing body.
func Seekable(body io.ReadCloser) (io.ReadSeekCloser, error) {
	if seekable, ok := body.(io.ReadSeekCloser); ok {
		return seekable, nil
	}
	defer body.Close()
	spool, err := os.CreateTemp("", "clusterctl-")
	if err != nil {
		return nil, err
	}
	// Without a name it goes when it is closed, or when this process is killed.
	if err = os.Remove(spool.Name()); err == nil {
		_, err = io.Copy(spool, body)
	}
	if err == nil {
		_, err = spool.Seek(0, io.SeekStart)
	}
	if err != nil {
		return nil, errors.Join(err, spool.Close())
	}
	return spool, nil
}
