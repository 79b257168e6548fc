"""The share step."""

from fastapi import APIRouter

router = APIRouter()
