<?php
// This does what plugins, scheduled jobs and an upgrade do, and prints ok.
$_SERVER['HTTP_HOST'] = '127.0.0.1';
require ABSPATH . 'wp-load.php';
require ABSPATH . 'wp-admin/includes/upgrade.php';

function expect($want, $got, $what) {
	if ($want !== $got) {
		echo "$what: got ", var_export($got, true), "\n";
	}
}

// What an upgrade would change. MySQL 8 drops the widths of integers, which this WordPress may take for a change.
function pending() {
	$widths = '/^Changed type of \S+ from (\w*int)( unsigned)? to \1\(\d+\)\2?$/';
	return array_values(preg_grep($widths, dbDelta(wp_get_db_schema(), false), PREG_GREP_INVERT));
}

expect([], pending(), 'changes to a new schema');
$wpdb->query("ALTER TABLE $wpdb->posts DROP INDEX type_status_date, DROP COLUMN menu_order");
expect(2, count(pending()), 'changes to an old schema');
dbDelta(wp_get_db_schema());
expect([], pending(), 'changes after an upgrade');

foreach ([5, 40, 300] as $price) {
	wp_insert_post([
		'post_title' => "Seeds at $price", 'post_status' => 'publish', 'post_date' => '2020-03-04 05:06:07',
		'meta_input' => ['price' => $price], 'tags_input' => $price > 5 ? ['seeds', 'dear'] : ['seeds'],
	]);
}
$found = new WP_Query([
	'meta_query' => [['key' => 'price', 'value' => [10, 1000], 'compare' => 'BETWEEN', 'type' => 'NUMERIC']],
	'tag_slug__and' => ['seeds', 'dear'], 'date_query' => [['year' => 2020, 'month' => 3]],
	'meta_key' => 'price', 'orderby' => 'meta_value_num', 'order' => 'DESC', 'posts_per_page' => 1,
]);
expect([2, 'Seeds at 300'], [$found->found_posts, $found->posts[0]->post_title], 'a query by price, tags and date');
expect(true, str_contains(wp_get_archives(['echo' => false, 'show_post_count' => true]), 'March 2020</a>&nbsp;(3)'), 'archives');
[$m, $monthnum, $year] = [null, 3, 2020];
expect(true, str_contains(get_calendar(true, false), 'March 4, 2020'), 'the calendar');
expect(1, count_users()['avail_roles']['administrator'], 'administrators');
wp_delete_post($found->posts[0]->ID, true);
expect(2, get_term_by('slug', 'seeds', 'post_tag')->count, 'posts with a tag');

set_transient('stale', 1, -10);
delete_expired_transients(true);
expect('0', $wpdb->get_var("SELECT COUNT(*) FROM $wpdb->options WHERE option_name LIKE '%\_stale'"), 'expired transients');
wp_delete_auto_drafts();
wp_scheduled_delete();

update_option('db_version', 44719); // That of WordPress 5.2, so that the next visit upgrades.
echo "ok\n";
