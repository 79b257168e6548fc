"""The label step."""

from fastapi import APIRouter

router = APIRouter()
