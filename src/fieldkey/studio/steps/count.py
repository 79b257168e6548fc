"""The count step."""

from fastapi import APIRouter

router = APIRouter()
