<?php
define('DB_HOST', getenv('DB_HOST') . ':' . getenv('DB_PORT'));
define('DB_NAME', getenv('DB_NAME'));
define('DB_USER', getenv('DB_USER'));
define('DB_PASSWORD', getenv('DB_PASSWORD'));
define('DB_CHARSET', 'utf8');
define('DB_COLLATE', '');
define('WP_DEFAULT_THEME', 'twentytwentyone');
define('WP_HTTP_BLOCK_EXTERNAL', true);
define('DISABLE_WP_CRON', true);
ini_set('error_log', ABSPATH . 'php.log');
$table_prefix = 'wp_';
require_once ABSPATH . 'wp-settings.php';
