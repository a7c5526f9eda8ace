<?php
// The site makes no request and sends no mail.
add_filter('pre_http_request', fn() => new WP_Error('offline', 'The site is offline.'));
add_filter('pre_wp_mail', '__return_true');

// The classic editor is a plain form.
add_filter('use_block_editor_for_post', '__return_false');

// WordPress goes on after a statement fails, so the test reads of those here. The installer
// looks for its tables by trying them.
register_shutdown_function(function () {
	foreach ($GLOBALS['EZSQL_ERROR'] ?? [] as $failed) {
		if (!wp_installing() || !str_contains($failed['error_str'], "doesn't exist")) {
			file_put_contents(ABSPATH . 'failed-statements.log', "$failed[error_str]: $failed[query]\n", FILE_APPEND);
		}
	}
});
