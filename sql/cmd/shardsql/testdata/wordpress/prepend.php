<?php
// This folder has links to the installed files, and a configuration of its own.
define('ABSPATH', __DIR__ . '/');
