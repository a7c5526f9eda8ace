"""Migrates to the second schema, and takes some of Django's own migrations back and forth."""
import django
from django.core.management import call_command

django.setup()
call_command("makemigrations", "shop", interactive=False)
call_command("migrate")
call_command("migrate", "auth", "0007")
call_command("migrate")
