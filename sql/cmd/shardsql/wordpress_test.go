//go:build unix

package main

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardd/shardd/sql/internal/sqltest"
)

// site is WordPress under PHP's own web server, and a browser that visits it.
type site struct {
	t       *testing.T
	dir     string
	url     string
	browser *http.Client
}

// phpOptions leave WordPress no way to make a request or send mail, and make it find its configuration in the site's folder.
var phpOptions = []string{
	"-d", "auto_prepend_file=prepend.php", "-d", "allow_url_fopen=0",
	"-d", "disable_functions=curl_exec,curl_multi_exec,fsockopen,stream_socket_client,gethostbyname,mail",
}

func serveWordPress(t *testing.T, a application) site {
	installed, s := wordPressFolder(t), site{t: t, dir: t.TempDir()}
	require.NoError(t, os.CopyFS(s.dir, os.DirFS("testdata/wordpress")))
	entries, err := os.ReadDir(installed)
	require.NoError(t, err)
	for _, e := range entries {
		if e.Name() != "wp-config.php" && e.Name() != "wp-content" {
			require.NoError(t, os.Symlink(filepath.Join(installed, e.Name()), filepath.Join(s.dir, e.Name())))
		}
	}
	require.NoError(t, os.Symlink(filepath.Join(installed, "wp-content/themes"), filepath.Join(s.dir, "wp-content/themes")))

	log, err := os.Create(filepath.Join(s.dir, "server.log"))
	require.NoError(t, err)
	server := a.command(t, s.dir, "php", append(phpOptions, "-d", "include_path="+s.dir, "-S", "127.0.0.1:0")...)
	server.Stderr = log
	require.NoError(t, server.Start())
	require.NoError(t, log.Close())
	t.Cleanup(func() { _ = server.Wait() }) // The end of the test kills it.
	sqltest.Eventually(t, "PHP listens", func() bool {
		s.url = regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(s.file("server.log"))
		return s.url != ""
	})
	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	s.browser = &http.Client{Jar: jar, Timeout: sqltest.Patience}
	return s
}

// file returns a file of the site's folder, or nothing if there is none.
func (s site) file(name string) string {
	text, _ := os.ReadFile(filepath.Join(s.dir, name))
	return string(text)
}

// visit returns a page or, if there is a form, the answer to that. No statement may have failed.
func (s site) visit(path string, form url.Values) string {
	s.t.Helper()
	get := func() (*http.Response, error) { return s.browser.Get(s.url + path) }
	if form != nil {
		get = func() (*http.Response, error) { return s.browser.PostForm(s.url+path, form) }
	}
	response, err := get()
	require.NoError(s.t, err)
	page, err := io.ReadAll(response.Body)
	require.NoError(s.t, err)
	require.NoError(s.t, response.Body.Close())
	require.Empty(s.t, s.file("failed-statements.log"), path)
	require.Equal(s.t, http.StatusOK, response.StatusCode, "%s\n%s\n%s", path, s.file("php.log"), page[max(len(page)-2000, 0):])
	return string(page)
}

// shows expects a page to have a text.
func (s site) shows(want, path string, form url.Values) {
	s.t.Helper()
	page := s.visit(path, form)
	require.True(s.t, strings.Contains(page, want), "%s lacks %q, and ends in:\n%s", path, want, page[max(len(page)-3000, 0):])
}

// field returns the value of a form's input.
func field(t *testing.T, page, name string) string {
	found := regexp.MustCompile(`name=["']` + name + `["'] value=["']([^"']*)`).FindStringSubmatch(page)
	require.NotNil(t, found, "the page has no input %s", name)
	return found[1]
}

func runWordPress(t *testing.T, a application) {
	s := serveWordPress(t, a)
	s.shows("WordPress has been installed", "/wp-admin/install.php?step=2", url.Values{
		"weblog_title": {"Garden"}, "user_name": {"editor"}, "admin_password": {a.password}, "admin_password2": {a.password}, "admin_email": {"editor@example.com"},
	})
	s.shows("Hello world!", "/", nil)
	s.shows("At a Glance", "/wp-login.php", url.Values{"log": {"editor"}, "pwd": {a.password}})

	const title, text = "Crème of rhubarb 🌱", "It is 100% sour." // Every page lists the latest titles.
	editor := s.visit("/wp-admin/post-new.php", nil)
	post := field(t, editor, "post_ID")
	s.shows("Post published", "/wp-admin/post.php", url.Values{
		"_wpnonce": {field(t, editor, "_wpnonce")}, "action": {"editpost"}, "post_ID": {post}, "post_type": {"post"}, "publish": {"Publish"},
		"post_title": {title}, "content": {text}, "tax_input[post_tag]": {"stalks, puddings"}, "comment_status": {"open"},
	})
	s.shows("Needs sugar", "/wp-comments-post.php", url.Values{"comment_post_ID": {post}, "comment": {"Needs sugar"}})
	for _, query := range []string{"", "s=CREME+rhubarb", "s=100%25", "tag=puddings", "cat=1", "author=1"} {
		s.shows(text, "/?"+query, nil)
	}
	s.shows("search-no-results", "/?s=gooseberry", nil)
	s.shows("rhubarb", "/?rest_route=/wp/v2/posts&search=sour", nil)
	for path, want := range map[string]string{
		"edit.php?s=rhubarb": title, "edit-comments.php": "Needs sugar", "edit-tags.php?taxonomy=post_tag": "stalks", "users.php": "editor@example.com",
		"upload.php?mode=list": "No media files", "export.php?download=true": "rhubarb", "upgrade.php": "No Update Required",
	} {
		s.shows(want, "/wp-admin/"+path, nil)
	}

	require.Equal(t, "ok\n", a.run(t, s.dir, "php", append(phpOptions, "maintain.php")...), s.file("php.log"))
	s.shows("Update Complete", "/wp-admin/upgrade.php?step=1", nil)
	s.shows("No Update Required", "/wp-admin/upgrade.php", nil)
	s.shows(text, "/", nil)
}
