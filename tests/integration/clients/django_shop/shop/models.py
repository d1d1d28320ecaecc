"""The test puts the manual's Order above these."""

import idmint
from django.contrib.auth.models import AbstractUser
from django.db import models

from .fields import IdField, NumberField


class Line(models.Model):
    id = models.BigIntegerField(primary_key=True, default=idmint.NextId("snowflake"), editable=False)
    order = models.ForeignKey("Order", models.CASCADE)
    amount = models.IntegerField()


class Voucher(models.Model):
    id = models.UUIDField(primary_key=True, default=idmint.NextUuid("uuid7"), editable=False)
    code = models.CharField(max_length=40, default=idmint.NextText("sequence:vouchers"))


class Invoice(models.Model):
    id = IdField(primary_key=True, default=None, editable=False)
    number = NumberField(max_length=40, unique=True, editable=False)


class User(AbstractUser):
    id = IdField(primary_key=True, default=None, editable=False)
