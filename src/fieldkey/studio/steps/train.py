"""The train step."""

from fastapi import APIRouter

router = APIRouter()
