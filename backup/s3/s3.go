// Package s3 keeps backups in Amazon S3, or in any store that speaks its protocol.
// A [Store] is safe for concurrent use.
package s3

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/shardd/shardd/backup"
)

// Scheme begins the address of a store.
const Scheme = "s3://"

const (
	defaultEndpoint = "https://s3.amazonaws.com"
	// transferTimeout bounds the transfer of one file, so that a server that stalls in the
	// middle of it cannot hang a backup.
	transferTimeout = 10 * time.Minute
	// maxAttempts is how often a request is made before its failure counts.
	maxAttempts = 6
)

// Store is a backup.Store under one path of a bucket.
type Store struct {
	client *minio.Client
	bucket string
	// prefix is empty, or ends in a slash.
	prefix string
}

// Open returns the store at an address of the form s3://bucket/path. The bucket must exist.
//
// It is configured as the AWS tools are, by AWS_ENDPOINT_URL_S3 or AWS_ENDPOINT_URL, and by
// AWS_REGION or AWS_DEFAULT_REGION. Credentials come from AWS_ACCESS_KEY_ID,
// AWS_SECRET_ACCESS_KEY and AWS_SESSION_TOKEN, or else from the profile AWS_PROFILE in
// AWS_SHARED_CREDENTIALS_FILE or ~/.aws/credentials. No metadata service is ever asked.
func Open(address string) (*Store, error) {
	location, ok := strings.CutPrefix(address, Scheme)
	bucket, prefix, _ := strings.Cut(location, "/")
	if !ok || bucket == "" {
		return nil, fmt.Errorf("%q names no bucket; write s3://bucket/path", address)
	}
	prefix = strings.Trim(prefix, "/")
	if prefix != "" {
		prefix += "/"
	}

	text := cmp.Or(os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), defaultEndpoint)
	endpoint, err := url.Parse(text)
	if err != nil || (endpoint.Scheme != "http" && endpoint.Scheme != "https") || endpoint.Host == "" || strings.Trim(endpoint.Path, "/") != "" {
		return nil, fmt.Errorf("the S3 endpoint %q is not of the form https://HOST or http://HOST:PORT; see AWS_ENDPOINT_URL", text)
	}
	keys, err := findCredentials()
	if err != nil {
		return nil, err
	}
	client, err := minio.New(endpoint.Host, &minio.Options{
		Creds:      keys,
		Secure:     endpoint.Scheme == "https",
		Region:     cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")),
		MaxRetries: maxAttempts,
	})
	if err != nil {
		return nil, fmt.Errorf("the S3 endpoint %q: %w", text, err)
	}
	return &Store{client: client, bucket: bucket, prefix: prefix}, nil
}

// findCredentials fails at once without any. The client would go on anonymously.
func findCredentials() (*credentials.Credentials, error) {
	keys := credentials.NewChainCredentials([]credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}})
	value, err := keys.GetWithContext(nil)
	if err != nil || value.AccessKeyID == "" || value.SecretAccessKey == "" {
		return nil, errors.Join(errors.New("no S3 credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or put them in ~/.aws/credentials"), err)
	}
	return keys, nil
}

func (s *Store) String() string { return strings.TrimSuffix(Scheme+s.bucket+"/"+s.prefix, "/") }

// Put implements backup.Store. The server checks what it has received against a digest.
func (s *Store) Put(ctx context.Context, name string, data []byte) error {
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	options := minio.PutObjectOptions{DisableMultipart: true, SendContentMd5: true, DisableContentSha256: true}
	_, err := s.client.PutObject(ctx, s.bucket, s.prefix+name, bytes.NewReader(data), int64(len(data)), options)
	return err
}

// Get implements backup.Store.
func (s *Store) Get(ctx context.Context, name string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	body, info, _, err := minio.Core{Client: s.client}.GetObject(ctx, s.bucket, s.prefix+name, minio.GetObjectOptions{})
	if minio.ToErrorResponse(err).Code == minio.NoSuchKey {
		return nil, fs.ErrNotExist
	}
	if err != nil {
		return nil, err
	}
	defer func() { _ = body.Close() }()
	data := bytes.NewBuffer(make([]byte, 0, min(max(info.Size, 0), 16<<20)+bytes.MinRead))
	_, err = data.ReadFrom(body)
	return data.Bytes(), err
}

// Delete implements backup.Store.
func (s *Store) Delete(ctx context.Context, name string) error {
	return s.client.RemoveObject(ctx, s.bucket, s.prefix+name, minio.RemoveObjectOptions{})
}

// List implements backup.Store.
func (s *Store) List(ctx context.Context) (objects []backup.Object, err error) {
	for info := range s.client.ListObjectsIter(ctx, s.bucket, minio.ListObjectsOptions{Prefix: s.prefix, Recursive: true}) {
		if info.Err != nil {
			return nil, info.Err
		}
		if !strings.HasSuffix(info.Key, "/") { // some servers list folders, even empty ones
			objects = append(objects, backup.Object{Name: strings.TrimPrefix(info.Key, s.prefix), Size: info.Size, Modified: info.LastModified})
		}
	}
	return objects, ctx.Err() // the listing just stops when ctx ends
}
