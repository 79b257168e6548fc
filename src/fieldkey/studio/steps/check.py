"""The check step."""

from fastapi import APIRouter

router = APIRouter()
