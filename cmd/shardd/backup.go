package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/shardd/shardd/backup"
	"github.com/shardd/shardd/backup/s3"
	"github.com/shardd/shardd/router"
)

func backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup",
		Short: "Make, list and verify backups",
		Long: `Make, list and verify backups.

DEST is a directory or s3://bucket/path, and holds any number of backups. For S3, set
AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY or use ~/.aws/credentials, and for another
store than Amazon's set AWS_ENDPOINT_URL.`,
		Args: argCount(0, 0),
		RunE: func(*cobra.Command, []string) error {
			return errors.New("say what to do: shardd backup create DEST, list DEST or verify DEST")
		},
	}
	cmd.AddCommand(backupCreateCommand(), backupListCommand(), backupVerifyCommand())
	return cmd
}

// storeCommand is a command whose one argument is a store of backups.
func storeCommand(cmd *cobra.Command, run func(backup.Store) error) *cobra.Command {
	cmd.Args = argCount(1, 1)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		store, err := openStore(args[0])
		if err != nil {
			return err
		}
		return run(store)
	}
	return cmd
}

func openStore(dest string) (backup.Store, error) {
	switch {
	case strings.HasPrefix(dest, s3.Scheme):
		return s3.Open(dest)
	case dest == "" || strings.Contains(dest, "://"):
		return nil, fmt.Errorf("%q is neither a directory nor s3://bucket/path", dest)
	default:
		return backup.Dir(dest), nil
	}
}

// withProgress shows the progress that work reports.
func withProgress[T any](work func(report func(backup.Progress)) (T, error)) (T, error) {
	line := newProgressLine()
	defer line.clear()
	return work(func(p backup.Progress) { line.update(string(p.Stage), p.Keys, p.Bytes, p.TotalBytes) })
}

func backupCreateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "create DEST",
		Short:   "Back up the keys of one moment, while the cluster serves",
		Example: "  shardd backup create /mnt/backups\n  shardd backup create s3://bucket/prod --incremental",
	}
	var (
		c           = clientFlags(cmd)
		q           = quotedFlag(cmd)
		asJSON      = jsonFlag(cmd)
		incremental = cmd.Flags().Bool("incremental", false, "store only the values written since the latest backup in DEST")
		prefixText  = cmd.Flags().String("prefix", "", "back up only keys that start with this `text`")
	)
	return storeCommand(cmd, func(store backup.Store) error {
		prefix, err := q.bytes(*prefixText)
		if err != nil {
			return fmt.Errorf("--prefix: %w", err)
		}
		return c.with(cmd, func(ctx context.Context, db *router.DB) error {
			ctx, stop := interruptible(ctx)
			defer stop()
			info, err := withProgress(func(report func(backup.Progress)) (backup.Info, error) {
				return backup.Create(ctx, db, store, backup.CreateOptions{Incremental: *incremental, Prefix: prefix, Progress: report})
			})
			if err != nil {
				return err
			}
			return writeBackups(cmd.OutOrStdout(), *asJSON, []backup.Info{info})
		})
	})
}

func backupListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list DEST", Short: "List backups, oldest first"}
	asJSON := jsonFlag(cmd)
	return storeCommand(cmd, func(store backup.Store) error {
		infos, err := backup.List(cmd.Context(), store)
		if err != nil {
			return err
		}
		if len(infos) == 0 {
			return fmt.Errorf("%w: %s holds none", backup.ErrNoBackup, store)
		}
		err = writeBackups(cmd.OutOrStdout(), *asJSON, infos)
		for _, info := range infos {
			err = errors.Join(err, info.Err)
		}
		return err
	})
}

func backupVerifyCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "verify DEST", Short: "Read every file of the backups, and name any that is damaged or missing"}
	asJSON := jsonFlag(cmd)
	id := backupIDFlag(cmd, "verify only the backup with this `ID`, and those that it builds on")
	return storeCommand(cmd, func(store backup.Store) error {
		infos, err := withProgress(func(report func(backup.Progress)) ([]backup.Info, error) {
			return backup.Verify(cmd.Context(), store, backup.VerifyOptions{ID: *id, Progress: report})
		})
		if err != nil {
			return err
		}
		if *asJSON {
			return writeBackups(cmd.OutOrStdout(), true, infos)
		}
		var size int64
		for _, info := range infos {
			size += info.Size
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "ok: %s, %s, no file damaged or missing\n", counted(len(infos), "backup"), humanize.IBytes(uint64(size)))
		return err
	})
}

// backupIDFlag gives cmd --backup. It refuses an empty value, so that an unset variable in a
// script cannot stand for the latest backup.
func backupIDFlag(cmd *cobra.Command, usage string) *string {
	id := new(string)
	cmd.Flags().Func("backup", usage, func(text string) error {
		if text == "" {
			return errors.New("write an ID from shardd backup list")
		}
		*id = text
		return nil
	})
	return id
}

func restoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore DEST",
		Short: "Write the keys of a backup into a cluster that has none of its span",
		Long: `Write the keys of a backup into a cluster, of any size, that has no keys in the backup's span.

Every file is verified first. If the command is interrupted, run it again.`,
		Example: "  shardd restore /mnt/backups\n  shardd restore s3://bucket/prod --backup 000007-5f0c9a21",
	}
	var (
		c      = clientFlags(cmd)
		asJSON = jsonFlag(cmd)
		id     = backupIDFlag(cmd, "the `ID` of the backup (default: the latest)")
	)
	return storeCommand(cmd, func(store backup.Store) error {
		return c.with(cmd, func(ctx context.Context, db *router.DB) error {
			restored, err := withProgress(func(report func(backup.Progress)) (backup.Restored, error) {
				return backup.Restore(ctx, db, store, backup.RestoreOptions{ID: *id, Progress: report})
			})
			if err != nil {
				return err
			}
			if *asJSON {
				return jsonLines(cmd.OutOrStdout()).Encode(struct {
					ID string `json:"id"`
					amountJSON
				}{restored.Backup.ID, amountJSON{restored.Keys, restored.Bytes}})
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "restored backup %s of %s: %s\n",
				restored.Backup.ID, restored.Backup.Time.Format(time.RFC3339), amount(restored.Keys, restored.Bytes))
			return err
		})
	})
}

type backupJSON struct {
	ID           string    `json:"id"`
	Kind         string    `json:"kind"`
	Base         string    `json:"base,omitempty"`
	Time         time.Time `json:"time,omitzero"`
	Cluster      string    `json:"cluster,omitempty"`
	Prefix       *string   `json:"prefix,omitempty"`
	PrefixBase64 []byte    `json:"prefix_base64,omitempty"`
	Values       int64     `json:"values"`
	Bytes        int64     `json:"bytes"`
}

func backupKind(info backup.Info) string {
	switch {
	case info.Incomplete:
		return "incomplete"
	case info.Err != nil:
		return "unreadable"
	case info.Base != "":
		return "incremental"
	default:
		return "full"
	}
}

func writeBackups(w io.Writer, asJSON bool, infos []backup.Info) error {
	t := newTable(w, "ID", "KIND", "TIME", "BASE", "PREFIX", "VALUES", "SIZE")
	for _, info := range infos {
		var err error
		switch size := humanize.IBytes(uint64(info.Size)); {
		case asJSON:
			j := backupJSON{ID: info.ID, Kind: backupKind(info), Base: info.Base, Time: info.Time, Cluster: info.Cluster, Values: info.Values, Bytes: info.Size}
			if len(info.Prefix) > 0 {
				j.Prefix, j.PrefixBase64 = textOrBase64(info.Prefix)
			}
			err = jsonLines(w).Encode(j)
		case info.Incomplete || info.Err != nil:
			err = t.row(info.ID, backupKind(info), absent, absent, absent, absent, size)
		default:
			err = t.row(info.ID, backupKind(info), info.Time.Format(time.RFC3339), cellOr([]byte(info.Base), absent),
				cellOr(info.Prefix, absent), humanize.Comma(info.Values), size)
		}
		if err != nil {
			return err
		}
	}
	return t.flush()
}
